/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/usage.h"

#include <ctype.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/shared/cgroup.h"

/* The columns of /proc/stat. */
enum {
    COLUMN_IDLE = 3,
    COLUMN_IOWAIT,
    COLUMNS,
};

void usage_init(Usage *usage, const Plan *plan, int cpu_stat_fd)
{
    *usage = (Usage){ .plan = plan, .cpu_stat_fd = cpu_stat_fd };
}

/* "cpuN USER NICE SYSTEM IDLE IOWAIT ...". Returns the idle ticks plus 1, or zero. */
static uint64_t parse_cpu_line(char *line, uint64_t *ret_cpu)
{
    uint64_t columns[COLUMNS];

    if (!startswith(line, "cpu") || !isdigit((unsigned char)line[strlen("cpu")]))
        return 0;

    *ret_cpu = strtoull(line + strlen("cpu"), &line, 10);
    ARRAY_FOREACH(column, columns)
        *column = strtoull(line, &line, 10);
    return *ret_cpu > CPU_NUMBER_MAX ? 0 : columns[COLUMN_IDLE] + columns[COLUMN_IOWAIT] + 1;
}

/* The kernel measures idle time, and only samples the rest. So busy is what is not idle. */
static void update_from_machine(Usage *usage)
{
    _cleanup_free_ char *text = NULL;
    _cleanup_vector_ __typeof__(usage->last_idle) before = {};
    uint64_t now = monotonic_nsec(), tick = NSEC_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK);

    if (read_file_at(AT_FDCWD, "/proc/stat", &text) < 0)
        return;

    before = usage->last_idle;
    usage->last_idle = (__typeof__(before)){};
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        uint64_t cpu, idle = parse_cpu_line(line, &cpu);

        if (!idle || usage->plan->skips_cpu[cpu])
            continue;
        VECTOR_EXTEND(&usage->last_idle, cpu + 1);
        usage->last_idle.items[cpu] = idle;
        if (cpu < before.n && before.items[cpu]) {
            usage->online_nsec += now - usage->last_time;
            usage->measured.idle_nsec +=
                MIN(idle - MIN(idle, before.items[cpu]), (now - usage->last_time) / tick + 1) *
                tick;
        }
    }
    usage->last_time = now;
    usage->measured.busy_nsec =
        usage->online_nsec - MIN(usage->online_nsec, usage->measured.idle_nsec);
}

bool usage_goes_by_events(const Usage *usage)
{
    const Plan *plan = usage->plan;

    return !plan->is_system_wide ||
           (usage->cpu_stat_fd >= 0 && memchr(plan->skips_cpu, true, sizeof plan->skips_cpu));
}

static void measure(Usage *usage, uint64_t event_nsec)
{
    const Plan *plan = usage->plan;
    uint64_t nsec = 0;

    if (plan->is_system_wide && usage->cpu_stat_fd < 0) {
        update_from_machine(usage);
        return;
    }

    usage->has_ended =
        usage->cpu_stat_fd >= 0 && cgroup_read_cpu_nsec(usage->cpu_stat_fd, &nsec) < 0;
    if (usage->has_ended)
        return;
    if (usage_goes_by_events(usage))
        nsec = event_nsec;

    /* Anything else was new at the start. */
    if (!TAKE_VALUE(usage->has_begun, true) && plan->is_system_wide)
        usage->first_nsec = nsec;
    usage->measured.busy_nsec = nsec - MIN(nsec, usage->first_nsec);
}

void usage_update(Usage *usage, uint64_t event_nsec)
{
    measure(usage, event_nsec);
    update_total(usage->measured.busy_nsec, usage->is_paused, &usage->total.busy_nsec,
                 &usage->skipped.busy_nsec);
    update_total(usage->measured.idle_nsec, usage->is_paused, &usage->total.idle_nsec,
                 &usage->skipped.idle_nsec);
}

void update_total(uint64_t measured, bool is_paused, uint64_t *total, uint64_t *skipped)
{
    if (is_paused)
        *skipped = measured - MIN(measured, *total);
    else
        *total = measured - MIN(measured, *skipped);
}

uint64_t share_of(uint64_t whole, uint64_t part, uint64_t total)
{
    return total == 0 ? 0 : (uint64_t)((double)whole * (double)MIN(part, total) / (double)total);
}
