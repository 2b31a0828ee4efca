/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/plan/scope.h"

#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "common/base/alloc.h"
#include "common/base/cgroup-name.h"
#include "common/base/io.h"
#include "daemon/server/base/refusal.h"
#include "daemon/shared/machine.h"

static int read_cpus(const char *text, Request *request, Error *error)
{
    _cleanup_vector_ IdVector chosen = {}, present = {}, online = {};
    Plan *plan = &request->job->plan;
    bool any_is_online = false;

    if (strlen(text) > LIMIT_CPU_LIST_BYTES || parse_cpu_list(text, &chosen) < 0)
        return error_set(error, PROTOCOL_INVALID_ARGUMENT,
                         "'%.40s' is not a list of CPUs, such as 0-3,8", text);

    int r = machine_cpus("present", &present) ?: machine_cpus("online", &online);
    if (r < 0)
        return error_set(error, PROTOCOL_FAILED, "cannot list the CPUs in " CPU_DIRECTORY ": %s",
                         strerror(-r));

    memset(plan->skips_cpu, true, sizeof plan->skips_cpu);
    VECTOR_FOREACH(cpu, &chosen) {
        if (!cpu_list_has(&present, *cpu))
            return error_set(error, PROTOCOL_NOT_FOUND,
                             "this machine has no CPU %u; its highest is %u", *cpu,
                             present.items[present.n - 1]);
        plan->skips_cpu[*cpu] = false;
        any_is_online |= cpu_list_has(&online, *cpu);
    }
    if (!any_is_online)
        return error_set(error, PROTOCOL_NOT_FOUND, "none of the CPUs %.40s is online", text);

    snprintf(request->info.cpus, sizeof request->info.cpus, "%s", text);
    return 0;
}

/* The name is a client's, so it may lead nowhere but down the hierarchy. */
static int open_cgroup(const char *name, Error *error)
{
    struct open_how how = { .flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
                            .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV };
    _cleanup_free_ char *root = NULL;

    _cleanup_close_ int root_fd = cgroup_directory_of("/", &root) ?: open(root, O_PATH | O_CLOEXEC);
    if (root_fd < 0)
        return error_set(error, PROTOCOL_UNSUPPORTED, "profd sees no cgroup v2 hierarchy");

    int fd = (int)syscall(SYS_openat2, root_fd, name[1] ? name + 1 : ".", &how, sizeof how);
    if (fd < 0)
        return error_set(
            error, PROTOCOL_NOT_FOUND,
            "no cgroup %.500s in %s (%s); give its directory, or the name after 0:: in "
            "/proc/PID/cgroup",
            name, root, strerror(errno));
    return fd;
}

int scope_open(const StartSpec *spec, const char *unit_cgroup, Request *request, Error *error)
{
    const char *cpus = spec->cpus, *cgroup = spec->cgroup, *unit = *spec->unit ? spec->unit : NULL;
    SamplerJob *job = &request->job->sampler;
    RecordingInfo *info = &request->info;
    _cleanup_free_ char *name = NULL;

    int r = cpus ? read_cpus(cpus, request, error) : 0;
    if (r < 0)
        return r;

    r = cgroup_name_parse(unit ? unit_cgroup : cgroup ?: "/", &name, error);
    if (r < 0)
        return refusal_from_errno(r);

    /* The machine can do without: its root serves only to name the others. */
    request->cgroup_fd = open_cgroup(name, error);
    job->has_cgroup = !streq(name, "/");
    if (request->cgroup_fd < 0 && job->has_cgroup)
        return request->cgroup_fd;

    snprintf(job->cgroup, sizeof job->cgroup, "%s", name);
    snprintf(info->cgroup, sizeof info->cgroup, "%s", unit || cgroup ? name : "");
    snprintf(info->unit, sizeof info->unit, "%s", spec->unit);
    snprintf(info->scope, sizeof info->scope, "%s",
             unit     ? "unit"
             : cgroup ? "cgroup"
             : cpus   ? "cpus"
                      : "machine");
    return 0;
}
