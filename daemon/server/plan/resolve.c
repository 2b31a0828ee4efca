/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/plan/resolve.h"

#include <stdio.h>
#include <strings.h>

#include "common/events/generic.h"
#include "daemon/server/plan/model-events.h"

/* On Intel's cores, an event with this bit also counts the other hardware thread. */
#define ANY_THREAD (UINT64_C(1) << 21)

#define ADDRESSES "can reveal the kernel's addresses"

static const char *const probe_pmus[] = { "tracepoint", "kprobe", "uprobe", "breakpoint" };

static uint32_t count_kinds(const CorePmus *pmus)
{
    return MAX(pmus->n, 1);
}

static int refuse(const EventSyntax *syntax, const char *why, Error *error)
{
    return error_set(error, -EINVAL,
                     "the event '%s' is refused: %s; profd offers only software events and those "
                     "of the cores, which 'profctl events' lists",
                     syntax->text, why);
}

/* One name for each way to type it, so that recordings of one event merge. */
static void name_canonically(const GenericEvent *generic, PlannedEvent *event)
{
    static const char *const precisions[] = { "", "p", "pp", "ppp", [PRECISION_HIGHEST] = "P" };
    const EventModifiers *m = &event->modifiers;
    const char *level = m->exclude_user && m->exclude_kernel ? "h"
                        : m->exclude_user                    ? "k"
                        : m->exclude_kernel                  ? "u"
                                                             : "";
    const char *side = m->exclude_guest ? "H" : m->exclude_host ? "G" : "";
    char letters[16];

    snprintf(letters, sizeof letters, "%s%s%s%s", level, precisions[m->precision], side,
             m->is_pinned ? "D" : "");
    snprintf(event->name, sizeof event->name, "%s%s%s", generic->name, *letters ? ":" : "",
             letters);
}

static void resolve_generic(const CorePmus *pmus, const GenericEvent *generic, PlannedEvent *event)
{
    event->is_software = generic->type == PERF_TYPE_SOFTWARE;
    event->kind = event_kind_of_code(generic->type, generic->config);
    for (uint32_t kind = 0; kind < count_kinds(pmus); kind++)
        event->codes[kind] = pmu_encode_generic(pmus, kind, generic->type, generic->config);
}

static void resolve_raw(const CorePmus *pmus, uint64_t config, PlannedEvent *event)
{
    for (uint32_t kind = 0; kind < count_kinds(pmus); kind++)
        event->codes[kind] =
            (EventCode){ true, pmus->n > 0 ? pmus->kinds[kind].type : PERF_TYPE_RAW, { config } };
}

/* On the PMU of that name, or without one on each that has the terms. */
static int resolve_terms(const CorePmus *pmus, const char *name, const char *terms,
                         PlannedEvent *event, Error *error)
{
    int result = -ENODEV;

    for (uint32_t kind = 0; kind < pmus->n; kind++) {
        if (name && strcasecmp(name, pmus->kinds[kind].name) != 0)
            continue;

        int r = pmu_encode(pmus, kind, terms, &event->codes[kind], error);
        if (r < 0 && r != -ENOENT)
            return r;
        result = result == 0 ? 0 : r;
    }
    return result;
}

static int resolve_on_pmu(const CorePmus *pmus, const EventSyntax *syntax, PlannedEvent *event,
                          Error *error)
{
    bool is_any = strcasecmp(syntax->name, "cpu") == 0;

    int r = resolve_terms(pmus, is_any ? NULL : syntax->name, syntax->terms, event, error);
    if (r != -ENODEV || is_any)
        return r == -ENODEV ? 0 : r == -ENOENT ? -EINVAL : r;

    ARRAY_FOREACH(name, probe_pmus)
        if (strcasecmp(*name, syntax->name) == 0)
            return refuse(syntax, "probes " ADDRESSES, error);
    if (strcasecmp(syntax->name, "software") == 0)
        return refuse(syntax, "software events go by their names", error);
    if (pmus_have(pmus, syntax->name))
        return refuse(syntax,
                      "its PMU is not a core's, and can show other users' work or "
                      "the kernel's addresses",
                      error);
    return error_set(error, -EINVAL, "unknown event '%s': this machine has no PMU named %s",
                     syntax->text, syntax->name);
}

static int resolve_by_model(const CorePmus *pmus, const EventSyntax *syntax, PlannedEvent *event,
                            Error *error)
{
    ModelEvent model;
    bool has_own_pmu = false;

    int r = model_event_encode(syntax->name, &model, error);
    if (r < 0)
        return r;

    for (uint32_t kind = 0; kind < pmus->n; kind++)
        has_own_pmu |= pmus->kinds[kind].type == model.type;
    if (!has_own_pmu && model.type != PERF_TYPE_RAW)
        return -ENOENT;

    resolve_raw(pmus, 0, event);
    for (uint32_t kind = 0; kind < count_kinds(pmus); kind++) {
        event->codes[kind].exists = !has_own_pmu || pmus->kinds[kind].type == model.type;
        memcpy(event->codes[kind].config, model.config, sizeof model.config);
    }
    event->modifiers.exclude_user |= model.exclude_user;
    event->modifiers.exclude_kernel |= model.exclude_kernel;
    return 0;
}

static int resolve_name(const CorePmus *pmus, const EventSyntax *syntax, PlannedEvent *event,
                        Error *error)
{
    uint64_t config;

    if (event_parse_raw(syntax->name, &config)) {
        resolve_raw(pmus, config, event);
        return 0;
    }
    if (startswith(syntax->name, "mem:"))
        return refuse(syntax, "breakpoints " ADDRESSES, error);

    for (uint32_t kind = 0; kind < pmus->n; kind++)
        if (pmu_has_event(pmus, kind, syntax->name))
            return resolve_terms(pmus, NULL, syntax->name, event, error);

    int r = resolve_by_model(pmus, syntax, event, error);
    if (r != -ENOENT)
        return r;
    if (strchr(syntax->name, ':') && !strstr(syntax->name, "::"))
        return refuse(syntax, "it is not one of this processor's, and tracepoints " ADDRESSES,
                      error);
    return error_set(error, -EINVAL, "unknown event '%s'; 'profctl events' lists this machine's",
                     syntax->text);
}

static bool counts_other_thread(const PlannedEvent *event)
{
#ifdef __x86_64__
    ARRAY_FOREACH(code, event->codes)
        if (code->exists && !event->is_software && (code->config[0] & ANY_THREAD))
            return true;
#endif
    return false;
}

static int resolve_event(const CorePmus *pmus, const EventSyntax *syntax, bool counts,
                         PlannedEvent *event, Error *error)
{
    GenericEvent generic;
    bool is_generic = generic_event_find(syntax->name, &generic);
    int r = 0;

    *event = (PlannedEvent){ .modifiers = syntax->modifiers,
                             .frequency = syntax->frequency,
                             .period = syntax->period };
    memcpy(event->name, syntax->label, sizeof event->name);
    memcpy(event->text, syntax->text, sizeof event->text);

    if (is_generic && *syntax->terms)
        return error_set(error, -EINVAL,
                         "'%s': a named event takes only period=, freq= and name=", syntax->text);
    if (is_generic && !counts && !syntax->has_slashes)
        name_canonically(&generic, event);

    if (is_generic)
        resolve_generic(pmus, &generic, event);
    else
        r = (*syntax->terms ? resolve_on_pmu : resolve_name)(pmus, syntax, event, error);
    if (r == 0 && counts_other_thread(event))
        return refuse(syntax, "it also counts the core's other thread, which may be another user's",
                      error);
    return r;
}

int resolve_events(const CorePmus *pmus, const char *text, Plan *plan, Error *error)
{
    _cleanup_vector_ EventList list = {};

    int r = event_list_parse(text, &list, error);
    for (uint32_t i = 0; i < list.n && r == 0; i++) {
        uint32_t group = list.items[i].group;

        r = resolve_event(pmus, &list.items[i], plan->counts, &plan->events[i], error);
        if (group)
            plan->events[i].leader =
                i > 0 && list.items[i - 1].group == group ? plan->events[i - 1].leader : i + 1;
    }
    if (r < 0)
        return r;

    plan->n_events = (uint32_t)list.n;
    plan->has_pmu = pmus->n > 0;
    plan->n_kinds = count_kinds(pmus);
    pmus_place_cpus(pmus, plan);
    return 0;
}
