/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Status: what this machine can do, and why not. */
#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/bounds.h"
#include "common/base/cgroup-name.h"
#include "common/varlink/protocol.h"
#include "daemon/server/api/methods.h"
#include "daemon/server/plan/branches.h"
#include "daemon/server/plan/request.h"
#include "daemon/server/plan/resolve.h"
#include "daemon/server/run/run.h"
#include "daemon/shared/machine.h"

static void add_note(json_object *status, const char *text)
{
    json_append(json_get(status, "notes", json_type_array), json_new_text(text));
}

/* Leaves JOB as a request without options would. */
static void describe_events(const CorePmus *pmus, Job *job, json_object *status)
{
    _cleanup_vector_ IdVector cpus = {};
    Plan *plan = &job->plan;
    Error error;

    machine_cpus("online", &cpus);
    resolve_events(pmus, DEFAULT_SAMPLED_EVENTS, plan, &error);
    job->sampler.has_fallback = job->sampler.rate_is_default = true;
    PLAN_FOREACH(event, plan)
        event->frequency = 1;

    bool has_counters = machine_probe_event(plan, 0) == 0;
    int r = has_counters ? 0 : machine_probe_event(plan, 1);

    json_set_integer(status, "cpus", cpus.n);
    json_set_text(status, "defaultEvent", r == 0 ? plan->events[!has_counters].name : NULL);
    json_set_boolean(status, "hardwareCounters", has_counters);
    if (r < 0) {
        machine_explain(plan, 1, r, &error);
        add_note(status, error.message);
    } else if (!has_counters) {
        add_note(status, "There are no hardware counters (virtual machines often hide them), so "
                         "samples are taken on a timer.");
    }
}

static void describe_branches(const Server *server, const CorePmus *pmus, Job *job,
                              json_object *status)
{
    long scope = machine_sysctl("kernel/yama/ptrace_scope");
    Error error;

    if (branches_choose(pmus, WANTS_ANY_BRANCHES, server->supervisor.emulator_program >= 0, job,
                        &error) < 0)
        add_note(status, "There are no branch stacks: the hardware records none, and emulating "
                         "them takes x86-64 and a build with Zydis.");
    else if (job->plan.branches == BRANCHES_EMULATED && scope > 0)
        add_note(status, scope == 1
                             ? "kernel.yama.ptrace_scope is 1, so -b works for a command that "
                               "'record' runs, and not with --pid."
                             : "kernel.yama.ptrace_scope is above 1, so the emulator cannot read "
                               "your programs for -b. An administrator can set it to 1.");
    json_set_text(status, "branches", branches_name(job->plan.branches));
}

static void describe_symbols(Server *server, bool is_administrator, json_object *status)
{
    long restriction = machine_sysctl("kernel/kptr_restrict");
    bool is_allowed = is_administrator || server->config.kernel_frames;

    runs_refresh_symbols(&server->supervisor);
    json_set(status, "kptrRestrict", MUST(json_object_new_int64(restriction)));
    json_set_boolean(status, "kernelSymbols", server->supervisor.symbols.fd >= 0 && is_allowed);
    if (!is_allowed)
        add_note(status,
                 "kernel_frames is off in profd.conf, so kernel time shows as one [kernel] frame.");
    if (server->supervisor.symbols.fd >= 0 || !is_allowed)
        return;

    add_note(status, restriction >= 2
                         ? "kernel.kptr_restrict is 2, which hides the kernel's addresses even "
                           "from root, so kernel time shows as one [kernel] frame. An "
                           "administrator can set it to 1."
                         : "profd cannot read the addresses in /proc/kallsyms, so kernel time "
                           "shows as one [kernel] frame. It needs CAP_SYSLOG.");
}

static void describe_collector(Server *server, json_object *status)
{
    _cleanup_free_ char *root = NULL;
    bool has_bpf = collector_is_available(&server->collector);
    bool has_cgroups = cgroup_directory_of("/", &root) == 0;

    json_set_boolean(status, "bpf", has_bpf);
    json_set_boolean(status, "cgroups", has_cgroups);
    if (!has_bpf) {
        _cleanup_free_ char *note =
            must_asprintf("Without BPF, recording goes task by task and misses much of the work of "
                          "short processes: %s.",
                          server->collector.status.error.message);
        add_note(status, note);
    } else if (!has_cgroups) {
        add_note(status, "profd sees no cgroup v2 hierarchy, so a recording's timers interrupt "
                         "every task on the machine.");
    }
}

static void describe_always_on(const Server *server, bool is_administrator, json_object *status)
{
    const Config *config = &server->config;
    const char *failure = server->always_on.failure.message;
    uint64_t slices = 0, bytes = 0;
    const Run *run;

    json_set(status, "alwaysOn", NULL);
    if (!config->always_on)
        return;

    json_object *json = json_new_object();
    json_set(status, "alwaysOn", json);
    json_set_integer(json, "frequency", config->always_on_frequency);
    json_set_text(json, "cgroup", config->always_on_cgroup);
    if (!is_administrator)
        return;

    catalog_usage(server->store.catalog, ALWAYS_ON_UID, &slices, &bytes);
    LIST_FOREACH(run, &server->supervisor.runs, link)
        bytes += run->info.is_always_on ? store_recording_bytes(&server->store, run->info.id) : 0;
    json_set_integer(json, "slices", slices);
    json_set_integer(json, "bytes", bytes);
    json_set_integer(json, "budget", config->always_on_size);
    json_set_text(json, "failure", *failure ? failure : NULL);
}

static void describe_store(const Connection *connection, json_object *status)
{
    const Server *server = connection->server;
    const Config *config = &server->config;
    uint64_t stored = retention_stored(&server->retention, connection->account->uid);
    Error refusal;

    json_set_integer(status, "account", connection->account->uid);
    json_set_integer(status, "quotaUsed", stored);
    json_set_integer(status, "quota", config->stored_per_user);
    json_set_integer(status, "keepForUsec", config->keep_for);
    if (retention_admit(&connection->server->retention, connection->account->uid, &refusal) < 0)
        add_note(status, "Your quota is taken by recordings that are pinned or in use, so nothing "
                         "new starts. Unpin, stop or delete some.");
    else if (stored > config->stored_per_user / 10 * 9)
        add_note(status, "You are near stored_per_user, so your oldest recordings that are not "
                         "pinned will be removed.");
    if (store_free_bytes(&server->store) < config->keep_free)
        add_note(status, "The store's disk has less free than keep_free, so nothing new starts. An "
                         "administrator can make room, or lower that setting.");
}

static void describe_daemon(const Server *server, json_object *status)
{
    const Statistics *statistics = &server->supervisor.statistics;
    json_object *json = json_new_object();
    Account all = {};

    MAP_FOREACH(entry, &server->supervisor.accounts) {
        const Account *account = map_pointer(entry->value);

        all.connections += account->connections;
        all.running += account->running;
        all.ring_bytes += account->ring_bytes;
    }
    json_set_integer(json, "connections", all.connections);
    json_set_integer(json, "running", all.running);
    json_set_integer(json, "ringBytes", all.ring_bytes);
    json_set_integer(json, "storedBytes", retention_stored(&server->retention, ANY_OWNER));
    json_set_integer(json, "storedLimit", retention_limit_in_all(&server->retention));
    json_set_integer(json, "freeBytes", store_free_bytes(&server->store));
    for (RecordingState state = RECORDING_DONE; state <= RECORDING_TRUNCATED; state++)
        json_set_integer(json, recording_state_name(state), statistics->ended[state]);
    json_set_integer(json, "refused", statistics->refused);
    json_set_integer(json, "removed", statistics->removed);
    json_set_integer(json, "samples", statistics->samples);
    json_set_integer(json, "lost", statistics->lost);
    json_set(status, "daemon", json);

    json_set_boolean(status, "keepsSysAdmin", server->keeps_sys_admin);
    if (server->keeps_sys_admin && machine_sysctl("kernel/perf_event_paranoid") > 2)
        add_note(status,
                 "kernel.perf_event_paranoid is above 2, so profd has to keep CAP_SYS_ADMIN. At 2 "
                 "it would drop that, but users could then call perf_event_open themselves.");
}

static void status(Connection *connection, json_object *parameters)
{
    Server *server = connection->server;
    uint64_t count, bytes;
    _cleanup_free_ Job *job = NEW(Job);
    struct utsname system;
    CorePmus pmus;

    int r = catalog_usage(server->store.catalog, connection->peer.uid, &count, &bytes);
    if (r < 0) {
        fail_on_catalog(connection, r);
        return;
    }

    json_object *reply = json_new_object();
    uname(&system);
    json_set_text(reply, "version", PACKAGE_VERSION);
    json_set_text(reply, "kernel", system.release);
    json_set_text(reply, "architecture", system.machine);
    json_set(reply, "perfEventParanoid",
             MUST(json_object_new_int64(machine_sysctl("kernel/perf_event_paranoid"))));
    json_set_integer(reply, "uid", connection->peer.uid);
    json_set_boolean(reply, "administrator", connection->is_administrator);
    json_set_integer(reply, "running", connection->account->running);
    json_set_integer(reply, "recordings", count);
    json_set_integer(reply, "bytes", bytes);
    json_set(reply, "notes", json_new_array());

    pmus_read(PMU_DIRECTORY, &pmus);
    describe_events(&pmus, job, reply);
    describe_branches(server, &pmus, job, reply);
    describe_always_on(server, connection->is_administrator, reply);
    describe_symbols(server, connection->is_administrator, reply);
    describe_store(connection, reply);
    describe_daemon(server, reply);
    describe_collector(server, reply);
    if (machine_sysctl("fs/suid_dumpable") == 1)
        add_note(reply, "fs.suid_dumpable is 1, so only root may record: a profile could follow "
                        "into setuid programs. An administrator can set it to 0 or 2.");
    connection_reply(connection, reply);
}

const Method method_status = { PROFD_INTERFACE ".Status", status, .parameters = PARAMETERS() };
