#include "daemon/shared/machine.h"

#include <sys/syscall.h>

#include "common/base/io.h"

int machine_cpus(const char *which, IdVector *ret)
{
    _cleanup_free_ char *path = must_asprintf("/sys/devices/system/cpu/%s", which), *text = NULL;

    int r = read_file_at(AT_FDCWD, path, &text);
    return r < 0 ? r : parse_cpu_list(text, ret);
}

long machine_sysctl(const char *path_in_proc_sys)
{
    _cleanup_free_ char *path = must_asprintf("/proc/sys/%s", path_in_proc_sys);

    return read_integer_file(path, -1);
}

int perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags)
{
    struct perf_event_attr sized = *attr;

    sized.size = sizeof sized;
    long fd = syscall(SYS_perf_event_open, &sized, pid, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? negative_errno() : (int)fd;
}

static int explain(const EventSpec *event, int code, Error *error)
{
    if (code == -EACCES || code == -EPERM)
        return error_set(error, -EOPNOTSUPP,
                         "the kernel denies profd itself perf_event_open (perf_event_paranoid is "
                         "%ld): run profd with CAP_SYS_ADMIN, and outside of any seccomp filter or "
                         "security policy that forbids the call",
                         machine_sysctl("kernel/perf_event_paranoid"));
    if (code == -ENOSYS)
        return error_set(error, -EOPNOTSUPP,
                         "perf_event_open is missing: the kernel lacks CONFIG_PERF_EVENTS, or a "
                         "seccomp filter around profd hides it");
    if (event->type == PERF_TYPE_HARDWARE && (code == -ENOENT || code == -EOPNOTSUPP))
        return error_set(error, -EOPNOTSUPP,
                         "this machine has no hardware counter that can sample %s on every CPU "
                         "(virtual machines often hide them); use -e cpu-clock",
                         event->name);
    return error_set(error, code, "cannot open the event %s: %m", event->name);
}

struct perf_event_attr machine_event_attr(const EventSpec *event, uint64_t frequency,
                                          uint64_t period)
{
    return (struct perf_event_attr){
        .type = event->type,
        .config = event->config,
        .freq = frequency > 0,
        .sample_period = frequency ?: period,
        .disabled = true,
        .exclude_user = event->exclude_user,
        .exclude_kernel = event->exclude_kernel,
    };
}

/* In the modes that the event counts. */
void machine_ask_for_branches(struct perf_event_attr *attr)
{
    attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
    attr->branch_sample_type = PERF_SAMPLE_BRANCH_ANY |
                               (attr->exclude_user ? 0 : PERF_SAMPLE_BRANCH_USER) |
                               (attr->exclude_kernel ? 0 : PERF_SAMPLE_BRANCH_KERNEL);
}

int machine_probe(const struct perf_event_attr *attr, const IdVector *cpus)
{
    VECTOR_FOREACH(cpu, cpus) {
        _cleanup_close_ int fd = perf_open(attr, 0, (int)*cpu, 0);
        if (fd < 0)
            return fd;
    }
    return 0;
}

int machine_probe_event(const EventSpec *event, const IdVector *cpus, Error *error)
{
    struct perf_event_attr attr = machine_event_attr(event, 0, 1000000);

    int r = machine_probe(&attr, cpus);
    return r < 0 ? explain(event, r, error) : 0;
}

int machine_default_event(const IdVector *cpus, EventSpec *ret, Error *error)
{
    if (event_parse("cycles", ret, error) == 0 && machine_probe_event(ret, cpus, error) == 0)
        return 0;
    return event_parse("cpu-clock", ret, error) ?: machine_probe_event(ret, cpus, error);
}
