/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/plan/model-events.h"

#include <perfmon/pfmlib_perf_event.h>

#include "common/base/alloc.h"

static bool is_of_a_core(pfm_pmu_t id, pfm_pmu_info_t *ret)
{
    *ret = (pfm_pmu_info_t){ .size = sizeof *ret };
    return pfm_get_pmu_info(id, ret) == PFM_SUCCESS && ret->is_present &&
           ret->type == PFM_PMU_TYPE_CORE;
}

int model_event_encode(const char *name, ModelEvent *ret, Error *error)
{
    struct perf_event_attr attr = {};
    pfm_perf_encode_arg_t request = { .attr = &attr, .size = sizeof request };
    pfm_event_info_t event = { .size = sizeof event };
    pfm_pmu_info_t pmu;

    int r = pfm_initialize()
                ?: pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request)
                ?: pfm_get_event_info(request.idx, PFM_OS_PERF_EVENT, &event);
    if (r == PFM_ERR_NOTFOUND || r == PFM_ERR_NOTSUPP || (r == 0 && !is_of_a_core(event.pmu, &pmu)))
        return -ENOENT;
    if (r != PFM_SUCCESS)
        return error_set(error, -EINVAL,
                         "the event '%s': %s; 'profctl events %.*s' lists its forms", name,
                         pfm_strerror(r), (int)strcspn(name, ".:"), name);

    *ret = (ModelEvent){ attr.type,
                         { attr.config, attr.config1, attr.config2 },
                         attr.exclude_user,
                         attr.exclude_kernel };
    return 0;
}

int model_event_find(uint32_t pmu_type, const char *name, ModelEvent *ret)
{
    for (int id = PFM_PMU_NONE; id < PFM_PMU_MAX && pfm_initialize() == PFM_SUCCESS; id++) {
        pfm_pmu_info_t pmu;
        ModelEvent event;
        Error ignored;

        if (!is_of_a_core((pfm_pmu_t)id, &pmu))
            continue;

        _cleanup_free_ char *full_name = must_asprintf("%s::%s", pmu.name, name);
        if (model_event_encode(full_name, &event, &ignored) == 0 && event.type == pmu_type) {
            *ret = event;
            return 0;
        }
    }
    return -ENOENT;
}

static void visit_variants(const pfm_event_info_t *event, ModelEventVisitor *visit, void *userdata)
{
    for (int i = 0; i < event->nattrs; i++) {
        pfm_event_attr_info_t mask = { .size = sizeof mask };

        if (pfm_get_event_attr_info(event->idx, i, PFM_OS_NONE, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;

        _cleanup_free_ char *name = must_asprintf("%s.%s", event->name, mask.name);
        visit(name, mask.desc, userdata);
    }
}

void model_events_visit(bool with_variants, ModelEventVisitor *visit, void *userdata)
{
    if (pfm_initialize() != PFM_SUCCESS)
        return;

    for (int id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu;

        for (int i = is_of_a_core((pfm_pmu_t)id, &pmu) ? pmu.first_event : -1; i != -1;
             i = pfm_get_event_next(i)) {
            pfm_event_info_t event = { .size = sizeof event };

            if (pfm_get_event_info(i, PFM_OS_NONE, &event) != PFM_SUCCESS)
                continue;
            visit(event.name, event.desc, userdata);
            if (with_variants)
                visit_variants(&event, visit, userdata);
        }
    }
}
