/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <inttypes.h>

#include "client/cli/commands/commands.h"
#include "client/control/remote.h"
#include "client/util/format.h"
#include "client/util/table.h"

static const struct {
    const char *key, *name, *labels, *type, *help; /* without a type, it continues the one before */
} metrics[] = {
    { "connections", "connections", "", "gauge", "Open connections." },
    { "running", "running_recordings", "", "gauge", "Recordings that run." },
    { "ringBytes", "ring_bytes", "", "gauge", "Memory locked for rings." },
    { "storedBytes", "stored_bytes", "", "gauge", "Size of users' recordings." },
    { "storedLimit", "stored_limit_bytes", "", "gauge", "What stored_in_all allows." },
    { "freeBytes", "free_bytes", "", "gauge", "Free on the store's file system." },
    { "done", "recordings_total", "{state=\"done\"}", "counter", "Recordings that have ended." },
    { "interrupted", "recordings_total", "{state=\"interrupted\"}", NULL, NULL },
    { "truncated", "recordings_total", "{state=\"truncated\"}", NULL, NULL },
    { "refused", "refused_total", "", "counter", "Starts that a permission or a limit stopped." },
    { "removed", "removed_total", "", "counter", "Recordings removed for age or room." },
    { "samples", "samples_total", "", "counter", "Samples in the recordings that have ended." },
    { "lost", "lost_samples_total", "", "counter", "Samples that those lost." },
};

static void print_metrics(json_object *daemon)
{
    ARRAY_FOREACH(metric, metrics) {
        if (metric->type)
            printf("# HELP profd_%s %s\n# TYPE profd_%s %s\n", metric->name, metric->help,
                   metric->name, metric->type);
        printf("profd_%s%s %" PRIu64 "\n", metric->name, metric->labels,
               json_get_integer(daemon, metric->key));
    }
}

static void add_quota(Table *table, json_object *status)
{
    uint64_t account = json_get_integer(status, "account"),
             age = json_get_integer(status, "keepForUsec");
    json_object *statistics = json_get(status, "daemon", json_type_object);
    bool is_own = account == json_get_integer(status, "uid");

    TABLE_ADD_PAIR(table, "Quota", "%s of %s%s%s",
                   format_size(json_get_integer(status, "quotaUsed")).text,
                   format_size(json_get_integer(status, "quota")).text,
                   is_own ? "" : ", shared with ", is_own ? "" : format_user(account).text);
    if (statistics)
        TABLE_ADD_PAIR(table, "All users", "%s of %s",
                       format_size(json_get_integer(statistics, "storedBytes")).text,
                       format_size(json_get_integer(statistics, "storedLimit")).text);
    TABLE_ADD_PAIR(table, "Kept for", "%s", age ? format_duration(age).text : "ever");
}

static const char *yes_or_no(json_object *status, const char *key)
{
    return json_get_boolean(status, key) ? "yes" : "no";
}

static void add_always_on(Table *table, json_object *state)
{
    const char *cgroup = json_get_text(state, "cgroup", "");

    if (!state) {
        TABLE_ADD_PAIR(table, "Always-on", "no");
        return;
    }

    TABLE_ADD_PAIR(table, "Always-on", "%" PRIu64 " Hz, of %s",
                   json_get_integer(state, "frequency"), *cgroup ? cgroup : "the machine");
    if (json_get_integer(state, "budget"))
        TABLE_ADD_PAIR(table, "Slices", "%" PRIu64 ", in %s of %s",
                       json_get_integer(state, "slices"),
                       format_size(json_get_integer(state, "bytes")).text,
                       format_size(json_get_integer(state, "budget")).text);
    if (json_get_text(state, "failure", NULL))
        TABLE_ADD_PAIR(table, "Note", "Always-on profiling waits: %s",
                       json_get_text(state, "failure", ""));
}

static void print_status(json_object *status, const char *socket)
{
    _cleanup_(table_done) Table table = {};
    json_object *notes = json_get(status, "notes", json_type_array);

    table_add_column(&table, NULL, ALIGN_LEFT);
    table_add_column(&table, NULL, ALIGN_LEFT);
    TABLE_ADD_PAIR(&table, "Daemon", "profd %s at %s", json_get_text(status, "version", "?"),
                   socket);
    TABLE_ADD_PAIR(&table, "Machine", "Linux %s, %s, %" PRIu64 " CPU%s",
                   json_get_text(status, "kernel", "?"), json_get_text(status, "architecture", "?"),
                   json_get_integer(status, "cpus"), plural(json_get_integer(status, "cpus")));
    TABLE_ADD_PAIR(&table, "Default event", "%s", json_get_text(status, "defaultEvent", "none"));
    TABLE_ADD_PAIR(&table, "Hardware counters", "%s", yes_or_no(status, "hardwareCounters"));
    TABLE_ADD_PAIR(&table, "Branch stacks", "%s", json_get_text(status, "branches", "none"));
    TABLE_ADD_PAIR(&table, "Kernel symbols", "%s", yes_or_no(status, "kernelSymbols"));
    TABLE_ADD_PAIR(&table, "BPF collector", "%s", yes_or_no(status, "bpf"));
    TABLE_ADD_PAIR(&table, "Cgroup v2", "%s", yes_or_no(status, "cgroups"));
    TABLE_ADD_PAIR(&table, "Sysctls", "perf_event_paranoid=%d kptr_restrict=%d",
                   json_object_get_int(json_get(status, "perfEventParanoid", json_type_int)),
                   json_object_get_int(json_get(status, "kptrRestrict", json_type_int)));
    TABLE_ADD_PAIR(&table, "You", "uid %" PRIu64 "%s", json_get_integer(status, "uid"),
                   json_get_boolean(status, "administrator") ? ", an administrator" : "");
    TABLE_ADD_PAIR(&table, "Your recordings", "%" PRIu64 " (%" PRIu64 " running), %s",
                   json_get_integer(status, "recordings"), json_get_integer(status, "running"),
                   format_size(json_get_integer(status, "bytes")).text);
    add_quota(&table, status);
    add_always_on(&table, json_get(status, "alwaysOn", json_type_object));
    for (size_t i = 0; i < json_length(notes); i++)
        TABLE_ADD_PAIR(&table, "Note", "%s",
                       json_object_get_string(json_object_array_get_idx(notes, i)) ?: "");
    table_print(&table);
}

static int run(const Options *options, Error *error)
{
    _cleanup_(remote_close) Remote remote = remote_make(options->socket);
    _cleanup_json_ json_object *status = NULL;

    if (options->json && options->prometheus)
        return error_set(error, -EINVAL, "give --json or --prometheus, not both");

    int r = remote_send(&remote, "Status", NULL, NULL, error)
                ?: remote_receive(&remote, &status, error);
    if (r < 0)
        return r;

    if (options->json)
        print_json(TAKE_PTR(status));
    else if (options->prometheus)
        print_metrics(json_get(status, "daemon", json_type_object));
    else
        print_status(status, options->socket);
    return 0;
}

const Command command_status = {
    .name = "status",
    .summary = "show what this machine can do",
    .usage = "status [--json | --prometheus]",
    .description = "Shows whether profd is running, what it can sample here, and why anything is\n"
                   "missing.",
    .examples = "  profctl status\n"
                "  profctl status --prometheus > profd.prom.new && mv profd.prom.new profd.prom",
    .groups = OPTIONS_STATUS | OPTIONS_JSON,
    .run = run,
};
