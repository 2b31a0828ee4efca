/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/policy/admission.h"

#include <inttypes.h>

#include "common/varlink/protocol.h"
#include "daemon/server/plan/planner.h"
#include "daemon/server/run/run.h"

int admit_scope(const Caller *caller, bool is_system_wide, Error *error)
{
    if (is_system_wide && !caller->is_administrator)
        return error_set(error, PROTOCOL_PERMISSION_DENIED,
                         "permission denied: the machine, CPUs, cgroups and units show other "
                         "users' work, so only administrators (root and admin_group in profd.conf) "
                         "may profile them; name a command or a process of your own");
    return 0;
}

static int check_room(const Supervisor *supervisor, const Account *account, Error *error)
{
    uint64_t free_bytes = store_free_bytes(supervisor->store);

    if (supervisor->is_stopping)
        return error_set(error, PROTOCOL_FAILED, "profd is shutting down");
    if (account->running >= supervisor->config->running_per_user)
        return error_set(error, PROTOCOL_LIMIT_EXCEEDED,
                         "you have too many running recordings: running_per_user is %" PRIu64
                         "; stop one first",
                         supervisor->config->running_per_user);
    if (free_bytes < supervisor->config->keep_free)
        return error_set(error, PROTOCOL_LIMIT_EXCEEDED,
                         "profd's disk has only %" PRIu64 " MiB free, and keep_free is %" PRIu64
                         " MiB; delete some recordings",
                         free_bytes / MIB, supervisor->config->keep_free / MIB);
    return 0;
}

/* The caller's peer is NULL for always-on profiling. */
static int admit(Supervisor *supervisor, const Caller *caller, const StartSpec *spec,
                 const char *unit_cgroup, Request *ret, Error *error)
{
    const Config *config = supervisor->config;
    const Account *account = caller->account;
    PlanContext context = {
        .config = config,
        .peer = caller->peer,
        .hides_kernel = !caller->is_administrator && !config->kernel_frames,
        .has_collector = collector_is_available(supervisor->collector),
        .has_emulator = supervisor->emulator_program >= 0,
        .ring_bytes_left =
            config->ring_memory_per_user - MIN(config->ring_memory_per_user, account->ring_bytes),
        .unit_cgroup = unit_cgroup,
    };

    int r = admit_scope(caller, spec->is_system_wide, error);
    if (r < 0)
        return r;
    r = check_room(supervisor, account, error);
    if (r < 0)
        return r;
    r = plan_request(spec, &context, ret, error);
    if (r < 0)
        return r;

    runs_refresh_symbols(supervisor);
    ret->info.owner = caller->peer ? caller->peer->uid : 0;
    ret->info.account = account->uid;
    ret->info.kernel_symbols = supervisor->symbols.fd >= 0 && !context.hides_kernel;
    return 0;
}

int admit_recording(Supervisor *supervisor, Retention *retention, const Caller *caller,
                    const StartSpec *spec, const char *unit_cgroup, Request *ret, Error *error)
{
    int r = admit(supervisor, caller, spec, unit_cgroup, ret, error);
    if (r < 0)
        return r;
    return retention_admit(retention, caller->account->uid, error);
}

int admit_slice(Supervisor *supervisor, const StartSpec *spec, Request *ret, Error *error)
{
    Caller root = { .account = &(Account){}, .is_administrator = true };

    return admit(supervisor, &root, spec, NULL, ret, error);
}
