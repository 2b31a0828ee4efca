/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/membership.h"

#include "common/base/io.h"
#include "common/base/process.h"
#include "daemon/sampler/collector-client.h"

/* A process that starts during a pass joins by itself, unless its parent had not joined yet. */
#define PASSES_MAX 8
#define DEPTH_MAX 64
#define MEMORY_FDS_MAX 512

void members_done(Members *members)
{
    VECTOR_FOREACH(thread, &members->sleeping_threads) {
        vector_free(&thread->sample);
        vector_free(&thread->stack);
        vector_free(&thread->runtime);
    }
    MAP_FOREACH(entry, &members->memory_fds)
        close((int)entry->value);
    map_free(&members->memory_fds);
    vector_free(&members->sleeping_threads);
    vector_free(&members->pids);
}

/* Opens the map of any thread, since the first may have exited. JOB is NULL to do
 * that with our own rights. */
static int open_maps(const Job *job, uint32_t pid, TaskId *ret_thread)
{
    _cleanup_vector_ TaskVector threads = {};

    for (int pass = 0; pass < 2; pass++) {
        if (pass == 0)
            VECTOR_PUSH(&threads, { pid, pid });
        else
            proc_list_threads(pid, &threads);

        VECTOR_FOREACH(thread, &threads) {
            int fd = job ? target_open_maps(job, *thread) : proc_open_maps(*thread);

            *ret_thread = *thread;
            if (fd != -ESRCH)
                return fd;
        }
    }
    return -ESRCH;
}

static int check_access(const Job *job, uint32_t pid)
{
    _cleanup_close_ int fd = open_maps(job, pid, &(TaskId){});

    return MIN(fd, 0);
}

/* Returns the number of threads that it applied to. The kernel finds no process behind the pidfd of
 * one that has been reaped. */
static int change_membership(CollectorRequestType type, int pidfd)
{
    CollectorCall call = { .type = type, .fd = pidfd };

    int r = collector_call(&call);
    if (r < 0 && proc_has_exited(pidfd))
        return -ESRCH;
    return r ?: (int)call.reply.n_threads;
}

/* Returns the number of threads that were admitted. The first check keeps strangers from becoming
 * even hidden members. */
static int admit(const Job *job, uint32_t pid, int pidfd)
{
    int r = check_access(job, pid) ?: change_membership(COLLECT_JOIN, pidfd);
    if (r <= 0)
        return r;

    r = check_access(job, pid);
    if (r < 0)
        return r;
    return proc_has_exited(pidfd) ? -ESRCH : change_membership(COLLECT_ADMIT, pidfd);
}

static int open_process(uint32_t pid)
{
    int fd = open_pidfd((pid_t)pid);

    return fd < 0 ? negative_errno() : fd;
}

bool membership_recheck(uint32_t pid)
{
    _cleanup_close_ int pidfd = open_process(pid);

    return pidfd >= 0 && admit(NULL, pid, pidfd) > 0;
}

bool membership_may_read(uint32_t pid)
{
    return check_access(NULL, pid) == 0;
}

/* The file shows the memory that the thread had when it was opened. The owner could read the thread
 * before and after that, and it has run no other program in between. */
static int open_memory(const Job *job, uint32_t pid)
{
    const Job *owner = job->plan.is_system_wide ? NULL : job;
    TaskId thread;

    _cleanup_close_ int before = open_maps(owner, pid, &thread);
    if (before < 0)
        return before;

    _cleanup_free_ char *path = must_asprintf("/proc/%u/task/%u/mem", pid, thread.tid);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    _cleanup_close_ int after = open_maps(owner, pid, &thread);
    return after >= 0 && proc_maps_are_current(before) ? TAKE_FD(fd) : -EACCES;
}

static void read_stack(int memory_fd, uint64_t size, SleepingThread *thread)
{
    VECTOR_RESERVE(&thread->stack, size);

    ssize_t n = pread(memory_fd, thread->stack.items, size, (off_t)thread->sp);
    thread->stack.n = (size_t)MAX(n, 0);
}

/* The BPF program reads a stack only as its thread leaves a CPU, which these did before. */
static int find_sleeping_threads(const Job *job, uint32_t pid, int pidfd, Members *members)
{
    _cleanup_vector_ Buffer samples = {};

    int r = collector_call(
        &(CollectorCall){ .type = COLLECT_SNAPSHOT, .fd = pidfd, .payload = &samples });
    if (r < 0 || samples.n == 0)
        return r == -EPIPE ? r : 0;

    _cleanup_close_ int memory_fd = open_memory(job, pid);
    for (size_t used = 0; used < samples.n; used += (size_t)r) {
        const CollectorSample *head = (const CollectorSample *)(samples.items + used);
        SleepingThread thread = {};
        PerfRecord record;

        r = collector_decode_sample(head, samples.n - used, false, &record);
        if (r < 0)
            return r;

        buffer_append(&thread.sample, head, (size_t)r);
        thread.sp = sample_stack_pointer(&record.sample);
        read_stack(memory_fd, MIN(head->stack_size, job->plan.stack_bytes), &thread);
        VECTOR_PUSH(&members->sleeping_threads, thread);
    }

    if (memory_fd >= 0 && job->plan.call_graph != CALL_GRAPH_NONE &&
        members->memory_fds.n < MEMORY_FDS_MAX && !map_get(&members->memory_fds, pid))
        map_put(&members->memory_fds, pid, (uint64_t)TAKE_FD(memory_fd));
    return 0;
}

/* Returns whether any thread was admitted. */
static int attach_process(const Job *job, uint32_t pid, int pidfd, Members *members)
{
    int r = admit(job, pid, pidfd);
    if (r <= 0 || job->sampler.launch)
        return r;

    VECTOR_PUSH(&members->pids, pid);
    r = plan_records_off_cpu(&job->plan) ? find_sleeping_threads(job, pid, pidfd, members) : 0;
    return r < 0 ? r : 1;
}

/* Returns whether any process was admitted. */
static int attach_descendants(const Job *job, const Target *target, Map *seen, Members *members)
{
    _cleanup_vector_ IdVector family = {};
    bool has_changed = false;

    proc_list_descendants(target->pid, &family);
    VECTOR_FOREACH(pid, &family) {
        if (map_get(seen, *pid))
            continue;
        map_put(seen, *pid, true);

        _cleanup_close_ int pidfd = open_process(*pid);
        int r = pidfd < 0 ? 0 : attach_process(job, *pid, pidfd, members);
        if (r < 0 && r != -ESRCH && r != -EACCES)
            return r;
        has_changed |= r > 0;
    }
    return has_changed;
}

static int find_sleeping_threads_below(const Job *job, int parent_fd, const char *name, int depth,
                                       Members *members)
{
    _cleanup_(closedirp) DIR *cgroup = open_directory_at(parent_fd, name);
    _cleanup_free_ char *pids = NULL;
    int r = 0;

    if (!cgroup)
        return 0;

    read_file_at(dirfd(cgroup), "cgroup.procs", &pids);
    for (char *rest = pids, *line; r == 0 && (line = strsep(&rest, "\n")) && *line;) {
        uint32_t pid = (uint32_t)strtoul(line, NULL, 10);
        _cleanup_close_ int pidfd = open_process(pid);

        r = pidfd < 0 ? 0 : find_sleeping_threads(job, pid, pidfd, members);
    }
    for (const struct dirent *child; r == 0 && depth < DEPTH_MAX && (child = readdir(cgroup));)
        if (child->d_type == DT_DIR && !streq(child->d_name, ".") && !streq(child->d_name, ".."))
            r = find_sleeping_threads_below(job, dirfd(cgroup), child->d_name, depth + 1, members);
    return r;
}

int membership_attach(const Job *job, const Target *target, Members *ret)
{
    _cleanup_(map_free) Map seen = {};
    int r = 0;

    if (job->plan.is_system_wide && target->cgroup_fd >= 0 && plan_records_off_cpu(&job->plan))
        return find_sleeping_threads_below(job, target->cgroup_fd, ".", 0, ret);
    if (job->plan.is_system_wide)
        return 0;

    /* An exec during the check makes it void. */
    for (int pass = 0; pass < PASSES_MAX && r == 0; pass++)
        r = attach_process(job, (uint32_t)target->pid, target->pidfd, ret);
    if (r <= 0)
        return r ?: -ESRCH;

    /* A process that is about to exec has no children to look for. */
    if (job->sampler.launch || target->threads[0])
        return 0;

    for (int pass = 0; pass < PASSES_MAX && r > 0; pass++)
        r = attach_descendants(job, target, &seen, ret);
    return MIN(r, 0);
}
