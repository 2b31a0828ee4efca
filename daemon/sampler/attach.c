/* With our capabilities the kernel skips its own ptrace check, so the one here is the only one. */
#include "daemon/sampler/attach.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/shared/cgroup.h"
#include "daemon/shared/machine.h"
#include "daemon/shared/sandbox.h"

/* A program that starts threads all the time never shows the same list twice. By now each new
 * thread has all but surely inherited its events. */
#define PASSES_MAX 4

#define NO_RINGS "cannot map the rings: memory is short, or profd lacks CAP_IPC_LOCK"

static int open_maps_as_owner(const Job *job, TaskId task)
{
    _cleanup_close_ int fd = sandbox_act_as_owner(job) ?: proc_open_maps(task);

    return sandbox_act_as_root() ?: TAKE_FD(fd);
}

static int attach_task(const Job *job, Events *events, TaskId task)
{
    _cleanup_close_ int before = open_maps_as_owner(job, task);
    if (before < 0)
        return before;

    size_t mark = events->open.n;
    int r = events_open_task(events, (pid_t)task.tid);
    if (r < 0)
        return r;

    /* It could have run a setuid program meanwhile, or died and left its number to another. */
    _cleanup_close_ int after = open_maps_as_owner(job, task);
    if (after >= 0 && proc_maps_are_current(before))
        return 0;

    events_close_since(events, mark);
    return after < 0 ? after : -EAGAIN;
}

static int attach_family(const Job *job, Events *events, Attachment *attachment)
{
    _cleanup_(map_free) Map settled = {};
    bool changed = true;

    for (int pass = 0; changed && pass < PASSES_MAX; pass++) {
        _cleanup_vector_ TaskVector tasks = {};

        changed = false;
        proc_list_family(attachment->pid, &tasks);
        VECTOR_FOREACH(task, &tasks) {
            if (map_get(&settled, task->tid))
                continue;

            int r = attach_task(job, events, *task);
            if (r < 0 && r != -EAGAIN && r != -ESRCH && r != -EACCES)
                return r;

            changed |= r == 0 || r == -EAGAIN;
            if (r != -EAGAIN)
                map_put(&settled, task->tid, 1);
            if (r == 0) {
                VECTOR_PUSH(&attachment->tasks, *task);
                attachment->may_overlap |= pass > 0;
            }
        }
    }
    return attachment->tasks.n > 0 ? 0 : -ESRCH;
}

/* A thread that starts meanwhile may or may not have inherited counters, and nothing tells which.
 * So we start again until none has. The last try may miss a thread, but counts none twice. */
static int attach_family_once(const Job *job, Events *events, Attachment *attachment)
{
    for (int pass = 1;; pass++) {
        _cleanup_vector_ TaskVector before = {}, after = {};
        _cleanup_(map_free) Map listed = {};
        bool is_stable = true;

        proc_list_family(attachment->pid, &before);
        VECTOR_FOREACH(task, &before) {
            int r = attach_task(job, events, *task);
            if (r < 0 && r != -EAGAIN && r != -ESRCH && r != -EACCES)
                return r;
            is_stable &= r != -EAGAIN;
            map_put(&listed, task->tid, 1);
        }

        proc_list_family(attachment->pid, &after);
        VECTOR_FOREACH(task, &after)
            is_stable &= map_get(&listed, task->tid) != 0;
        if (is_stable || pass == PASSES_MAX)
            return events->open.n > 0 ? 0 : -ESRCH;
        events_close_since(events, 0);
    }
}

/* The first thread may have exited while the others run. */
static int check_process(const Job *job, pid_t pid)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%d/task", pid);
    _cleanup_(closedirp) DIR *threads = open_directory_at(AT_FDCWD, path);

    for (const char *name; threads && (name = directory_next(threads));) {
        TaskId task = { (uint32_t)pid, (uint32_t)strtoul(name, NULL, 10) };
        _cleanup_close_ int fd = open_maps_as_owner(job, task);

        if (fd != -ESRCH)
            return MIN(fd, 0);
    }
    return threads ? -ENODATA : -ESRCH;
}

/* A per-task event starts a new period in each process, and so misses most of the short ones. A
 * cgroup's event runs on. The cgroup has no controllers, so the parent's limits still apply. */
static int enter_cgroup(const Job *job, Events *events, Attachment *attachment)
{
    SamplerReport report = { .type = SAMPLER_CGROUP };
    _cleanup_free_ char *parent = NULL;

    int r = cgroup_of_process(attachment->pid, &parent);
    if (r < 0)
        return r;
    if (snprintf(report.text, sizeof report.text, "%s/" CGROUP_PREFIX "%08x-%s", parent,
                 job->sampler.store_tag, job->sampler.uuid) >= (int)sizeof report.text)
        return -ENAMETOOLONG;

    r = message_send(FD_CONTROL, &report, sizeof report, -1);
    if (r < 0)
        return r;
    if (mkdir(report.text, 0755) < 0 || chmod(report.text, 0755) < 0)
        return negative_errno();

    _cleanup_close_ int fd = open(report.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _cleanup_close_ int cpu_stat = fd < 0 ? -1 : openat(fd, "cpu.stat", O_RDONLY | O_CLOEXEC);
    if (cpu_stat < 0)
        return negative_errno();

    r = events_open_cpus(events, fd) ?: cgroup_move_process(report.text, attachment->pid);
    if (r < 0) {
        events_close_since(events, 0);
        return r;
    }
    attachment->cgroup_fd = TAKE_FD(fd);
    attachment->cpu_stat_fd = TAKE_FD(cpu_stat);
    return 0;
}

static int explain(const Job *job, int code, Error *error)
{
    pid_t pid = job->sampler.pid;

    switch (code) {
    case -ESRCH:
        return error_set(error, code, "no such process: %d; it may have exited", pid);
    case -ENODATA:
        return error_set(error, -ESRCH,
                         "no such process to profile: %d has exited, or is a kernel thread", pid);
    case -EACCES:
        return error_set(error, code,
                         "permission denied: you may profile only what you could read with ptrace, "
                         "and process %d is another user's, or setuid, or not dumpable",
                         pid);
    case -EREMOTE:
        return error_set(error, -EOPNOTSUPP,
                         "profd cannot see your PID namespace; run it outside of yours");
    case -EMFILE:
        return error_set(error, code,
                         "process %d has too many threads for profd's limit on open files, as each "
                         "takes several for each CPU; raise its LimitNOFILE",
                         pid);
    case -ENOMEM:
        return error_set(error, code, NO_RINGS);
    default:
        return error_set(error, code, "cannot attach to process %d: %m", pid);
    }
}

static int check_memory(const Job *job, pid_t pid, Error *error)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%d/mem", pid);

    if (job->plan.branches != BRANCHES_EMULATED || job->sampler.is_lent_memory)
        return 0;

    int r = sandbox_tracer_may_read(job, path);
    if (r != -EACCES && r != -EPERM)
        return 0;
    return error_set(error, -EACCES,
                     "emulated branch stacks need to read the memory of process %d, and %s",
                     job->sampler.pid,
                     job->uid == 0 ? "the tracer has none of root's capabilities; use 'profctl "
                                     "record -b --pid', which lends it yours"
                                   : "kernel.yama.ptrace_scope lets only its ancestors; run the "
                                     "program under 'profctl record -b'");
}

/* profd has made sure that an administrator asks. */
static int attach_widely(const Job *job, Events *events, Attachment *ret, Error *error)
{
    if (job->sampler.has_cgroup) {
        ret->cgroup_fd = FD_CGROUP;
        ret->cpu_stat_fd = openat(FD_CGROUP, "cpu.stat", O_RDONLY | O_CLOEXEC);
        if (ret->cpu_stat_fd < 0)
            return error_set(error, -ENOENT, "the cgroup has been removed");
    }

    int r = events_open_cpus(events, ret->cgroup_fd);
    if (r == -ENOMEM)
        return error_set(error, r, NO_RINGS);
    if (job->sampler.has_cgroup && (r == -ENOENT || r == -EBADF || r == -EINVAL))
        return error_set(
            error, -EOPNOTSUPP,
            "the kernel cannot profile this cgroup: its perf_event controller is "
            "missing or mounted as version 1, or no controller is enabled in the root");
    return r < 0 ? error_set(error, -EIO, "cannot open the events: %s", strerror(-r)) : 0;
}

static int attach_process(const Job *job, Events *events, Attachment *ret, Error *error)
{
    _cleanup_close_ int pidfd = -1;

    if (job->uid != 0 && machine_sysctl("fs/suid_dumpable") == 1)
        return error_set(error, -EACCES,
                         "fs.suid_dumpable is 1, so the kernel would let a profile follow into "
                         "setuid programs; ask an administrator to set it to 0 or 2");

    int r = proc_resolve_pid(job->sampler.caller, job->sampler.pid, &ret->pid);
    if (r == 0) {
        pidfd = (int)syscall(SYS_pidfd_open, ret->pid, 0);
        r = pidfd < 0 ? negative_errno() : check_process(job, ret->pid);
    }
    if (r < 0)
        return explain(job, r, error);

    r = check_memory(job, ret->pid, error);
    if (r < 0)
        return r;

    if (job->sampler.launch && !job->plan.counts) {
        r = enter_cgroup(job, events, ret);
        if (r < 0)
            log_info("process %d gets no cgroup (%s), so it is sampled task by task", ret->pid,
                     strerror(-r));
    }

    /* A process that is about to exec has neither threads nor children to look for. */
    r = job->sampler.launch ? attach_task(job, events, (TaskId){ ret->pid, ret->pid })
        : job->plan.counts  ? attach_family_once(job, events, ret)
                            : attach_family(job, events, ret);
    if (r == 0 && poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) != 0)
        r = -ESRCH;
    if (r < 0)
        return explain(job, r, error);

    ret->pidfd = TAKE_FD(pidfd);
    return 0;
}

int attach(const Job *job, Events *events, Attachment *ret, Error *error)
{
    *ret = (Attachment){ .pidfd = -1, .caller_fd = -1, .cgroup_fd = -1, .cpu_stat_fd = -1 };

    /* A caller outside of our PID namespace has no pid, and cannot be watched. */
    if (job->sampler.ends_with_caller && job->sampler.caller > 0) {
        ret->caller_fd = (int)syscall(SYS_pidfd_open, job->sampler.caller, 0);
        if (ret->caller_fd < 0)
            return error_set_errno(error, "cannot watch for the end of the caller: %m");
    }
    return (job->plan.is_wide ? attach_widely : attach_process)(job, events, ret, error);
}
