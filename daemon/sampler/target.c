/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/target.h"

#include "common/base/io.h"
#include "common/base/process.h"
#include "daemon/shared/machine.h"
#include "daemon/shared/sandbox.h"

static int open_maps(const void *task)
{
    return proc_open_maps(*(const TaskId *)task);
}

int target_open_maps(const Job *job, TaskId task)
{
    return sandbox_open_as_owner(job, open_maps, &task);
}

bool target_has_thread(const Target *target, uint32_t tid)
{
    ARRAY_FOREACH(thread, target->threads)
        if (*thread == tid)
            return true;
    return !target->threads[0];
}

static int explain_system_wide(const Job *job, int code, Error *error)
{
    if (job->sampler.has_cgroup && (code == -ENOENT || code == -EBADF || code == -EINVAL))
        return error_set(
            error, -EOPNOTSUPP,
            "the kernel cannot profile this cgroup: its perf_event controller is "
            "missing or mounted as version 1, or no controller is enabled in the root");
    if (code == -EUSERS)
        return error_set(error, -E2BIG,
                         "too many system-wide recordings of time off the CPU are running; stop "
                         "one first");
    return error_set(error, -EIO, "cannot open the events: %s", strerror(-code));
}

int target_explain(const Job *job, int code, Error *error)
{
    pid_t pid = job->sampler.pid;

    if (code == -ENOMEM)
        return error_set(error, code,
                         "cannot map the rings: memory is short, or profd lacks CAP_IPC_LOCK");
    if (code == -EPIPE)
        return error_set(error, -EIO, "the collector has ended; profd's log says why");
    if (job->plan.is_system_wide)
        return explain_system_wide(job, code, error);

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
    case -EUSERS:
        return error_set(error, -E2BIG,
                         "process %d or a descendant is in too many recordings: the limit is %d; "
                         "stop one first",
                         pid, LIMIT_RECORDINGS_PER_TASK);
    case -E2BIG:
        return error_set(error, code,
                         "your recordings in this cgroup would sample too often: the limit for all "
                         "their different rates together is %d Hz; stop one first, or use the same "
                         "events and rate",
                         LIMIT_SHARED_RATE);
    case -EDQUOT:
        return error_set(error, -E2BIG,
                         "your recordings have too many different events and cgroups for profd's "
                         "limit on open files; stop one first, or use the same events and rate");
    case -EMFILE:
        return error_set(error, code,
                         "cannot attach to process %d within profd's limit on open files; raise "
                         "its LimitNOFILE",
                         pid);
    default:
        return error_set(error, code, "cannot attach to process %d: %m", pid);
    }
}

/* The first thread may have exited while the others run. */
static int check_process(const Job *job, pid_t pid)
{
    _cleanup_vector_ TaskVector threads = {};

    proc_list_threads((uint32_t)pid, &threads);
    VECTOR_FOREACH(thread, &threads) {
        _cleanup_close_ int fd = target_open_maps(job, *thread);

        if (fd != -ESRCH)
            return MIN(fd, 0);
    }
    return threads.n > 0 ? -ENODATA : -ESRCH;
}

static int check_memory(const Job *job, pid_t pid, Error *error)
{
    if (job->plan.branches != BRANCHES_EMULATED || job->sampler.has_memory_broker ||
        sandbox_emulator_may_read(job, pid))
        return 0;

    return error_set(error, -EACCES,
                     "emulated branch stacks need to read the memory of process %d, and %s",
                     job->sampler.pid,
                     job->uid == 0 ? "the emulator has none of root's capabilities; use 'profctl "
                                     "record -b --pid', which lends it yours"
                                   : "kernel.yama.ptrace_scope lets only its ancestors; run the "
                                     "program under 'profctl record -b'");
}

static int find_threads(const SamplerJob *job, Target *target, Error *error)
{
    for (size_t i = 0; i < LIMIT_THREADS && job->threads[i]; i++) {
        TaskId task;

        if (proc_resolve_task(job->caller, (pid_t)job->threads[i], &task) < 0 ||
            task.pid != (uint32_t)target->pid)
            return error_set(error, -ESRCH,
                             "no such thread: %u has exited, or is not in the same process as %d",
                             job->threads[i], job->pid);
        target->threads[i] = task.tid;
    }
    return 0;
}

static int open_process(const Job *job, Target *target, Error *error)
{
    TaskId task;

    if (job->uid != 0 && machine_sysctl("fs/suid_dumpable") == 1)
        return error_set(error, -EACCES,
                         "fs.suid_dumpable is 1, so the kernel would let a profile follow into "
                         "setuid programs; ask an administrator to set it to 0 or 2");

    int r = proc_resolve_task(job->sampler.caller, job->sampler.pid, &task);
    if (r == 0) {
        target->pid = (pid_t)task.pid;
        target->pidfd = open_pidfd(target->pid);
        r = target->pidfd < 0 ? negative_errno() : check_process(job, target->pid);
    }
    if (r < 0)
        return target_explain(job, r, error);
    return find_threads(&job->sampler, target, error) ?: check_memory(job, target->pid, error);
}

/* profd has made sure that an administrator asks. */
static int open_scope(const Job *job, Target *target, Error *error)
{
    if (!job->sampler.has_cgroup)
        return 0;

    target->cgroup_fd = FD_CGROUP;
    target->cpu_stat_fd = openat(FD_CGROUP, "cpu.stat", O_RDONLY | O_CLOEXEC);
    return target->cpu_stat_fd < 0 ? error_set(error, -ENOENT, "the cgroup has been removed") : 0;
}

int target_open(const Job *job, Target *ret, Error *error)
{
    *ret = (Target){ .pidfd = -1, .caller_fd = -1, .cgroup_fd = -1, .cpu_stat_fd = -1 };

    /* A caller outside of our PID namespace has no pid, and cannot be watched. */
    if (job->sampler.ends_with_caller && job->sampler.caller > 0) {
        ret->caller_fd = open_pidfd(job->sampler.caller);
        if (ret->caller_fd < 0)
            return error_set_errno(error, "cannot watch for the end of the caller: %m");
    }
    return (job->plan.is_system_wide ? open_scope : open_process)(job, ret, error);
}
