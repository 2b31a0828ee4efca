/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/shared/machine.h"

#include <sched.h>
#include <sys/capability.h>
#include <sys/syscall.h>

#include "common/base/io.h"

int machine_cpus(const char *which, IdVector *ret)
{
    _cleanup_free_ char *path = must_asprintf(CPU_DIRECTORY "/%s", which), *text = NULL;

    int r = read_file_at(AT_FDCWD, path, &text);
    return r < 0 ? r : parse_cpu_list(text, ret);
}

long machine_sysctl(const char *path_in_proc_sys)
{
    _cleanup_free_ char *path = must_asprintf("/proc/sys/%s", path_in_proc_sys);

    return read_integer_file(path, -1);
}

int perf_open(const struct perf_event_attr *attr, int pid, int cpu, int leader_fd,
              unsigned long flags)
{
    struct perf_event_attr sized = *attr;

    sized.size = sizeof sized;
    long fd =
        syscall(SYS_perf_event_open, &sized, pid, cpu, leader_fd, flags | PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? negative_errno() : (int)fd;
}

bool machine_demands_sys_admin(void)
{
    const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
                                          .config = PERF_COUNT_SW_DUMMY,
                                          .disabled = true };
    cap_t before = MUST(cap_get_proc()), without = MUST(cap_dup(before));

    cap_set_flag(without, CAP_EFFECTIVE, 1, &(cap_value_t){ CAP_SYS_ADMIN }, CAP_CLEAR);
    cap_set_proc(without);

    /* The event is never enabled. A CPU's event is the kind that takes the most privilege. */
    _cleanup_close_ int fd = perf_open(&attr, -1, sched_getcpu(), -1, 0);
    cap_set_proc(before);
    cap_free(without);
    cap_free(before);
    return fd == -EACCES || fd == -EPERM;
}

static int probe(const Plan *plan, size_t index, uint32_t cpu)
{
    struct perf_event_attr attr = plan_event_attr(plan, index, plan->kind_of_cpu[cpu]);
    _cleanup_close_ int fd = perf_open(&attr, 0, (int)cpu, -1, 0);

    return MIN(fd, 0);
}

static int probe_on_cpu(Plan *plan, size_t index, uint32_t cpu)
{
    EventCode *code = &plan->events[index].codes[plan->kind_of_cpu[cpu]];

    int r = probe(plan, index, cpu);
    if (r == 0 || (code->type != PERF_TYPE_HARDWARE && code->type != PERF_TYPE_HW_CACHE) ||
        code->config[0] <= PERF_HW_EVENT_MASK)
        return r;

    /* Arm's PMUs take their type in the config only since Linux 6.6. The CPU chooses one too. */
    code->config[0] &= PERF_HW_EVENT_MASK;
    return probe(plan, index, cpu);
}

static int probe_each_kind(Plan *plan, size_t index, const IdVector *online)
{
    bool is_done[CORE_KINDS_MAX] = {};
    int r = -ENODEV;

    VECTOR_FOREACH(cpu, online) {
        uint32_t kind = plan->kind_of_cpu[*cpu];

        if (plan->skips_cpu[*cpu] || !plan->events[index].codes[kind].exists ||
            TAKE_VALUE(is_done[kind], true))
            continue;
        r = probe_on_cpu(plan, index, *cpu);
        if (r < 0)
            break;
    }
    return r;
}

int machine_probe_event(Plan *plan, size_t index)
{
    _cleanup_vector_ IdVector online = {};
    uint8_t *precision = &plan->events[index].modifiers.precision;
    bool takes_any = *precision == PRECISION_HIGHEST;

    int r = machine_cpus("online", &online);
    if (r < 0)
        return r;

    do {
        *precision -= takes_any;
        r = probe_each_kind(plan, index, &online);
    } while (r < 0 && takes_any && *precision > 0);
    return r;
}

static const char *why_unsupported(const Plan *plan, const PlannedEvent *event, int code)
{
    if (event->is_software && code != -ENODEV)
        return "the kernel refuses it";
    if (!plan->has_pmu)
        return "this machine has no hardware counters (virtual machines often hide them)";
    if (code == -ENODEV)
        return "none of the CPUs in use is of the kind that has it";
    if (event->modifiers.precision > 0 && !plan->counts)
        return "the processor cannot sample it that precisely; leave out the p";
    if (code == -EOPNOTSUPP && !plan->counts)
        return "the processor has no hardware counter that can interrupt for it";
    return plan->n_kinds > 1 ? "a kind of core lacks it; name the other's PMU, as in PMU/EVENT/"
                             : "the processor has no hardware counter for it";
}

int machine_explain(const Plan *plan, size_t index, int code, Error *error)
{
    if (code == -EACCES || code == -EPERM)
        return error_set(error, -EPERM,
                         "the kernel denies profd itself perf_event_open (perf_event_paranoid is "
                         "%ld): restart profd if that has been raised; else run it with "
                         "CAP_SYS_ADMIN, and outside of any seccomp filter or "
                         "security policy that forbids the call",
                         machine_sysctl("kernel/perf_event_paranoid"));
    if (code == -ENOSYS)
        return error_set(error, -EPERM,
                         "perf_event_open is missing: the kernel lacks CONFIG_PERF_EVENTS, or a "
                         "seccomp filter around profd hides it");
    if (code == -ENOENT || code == -ENODEV || code == -EOPNOTSUPP || code == -EINVAL)
        return error_set(error, -EOPNOTSUPP, "%s",
                         why_unsupported(plan, &plan->events[index], code));
    return error_set(error, -EOPNOTSUPP, "perf_event_open fails: %s", strerror(-code));
}
