/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/proc.h"

#include <linux/nsfs.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/map.h"
#include "common/base/parse.h"
#include "common/base/process.h"

/* Inode numbers that the kernel keeps fixed. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU
#define FIRST_CGROUP_NAMESPACE 0xEFFFFFFBU

int proc_open_maps(TaskId task)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%u/task/%u/maps", task.pid, task.tid);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return errno == ENOENT ? -ESRCH : errno == EPERM ? -EACCES : negative_errno();

    /* The map of a kernel thread or a zombie is empty, and opens for anyone. */
    return proc_maps_are_current(fd) ? TAKE_FD(fd) : -ESRCH;
}

bool proc_maps_are_current(int fd)
{
    char byte;

    return pread(fd, &byte, 1, 0) == 1;
}

/* Identifies the PID namespace that lies LEVELS above the process's own. Zero on failure. */
static ino_t namespace_above(pid_t pid, size_t levels)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%d/ns/pid", pid);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;

    for (; levels > 0 && fd >= 0; levels--) {
        _cleanup_close_ int child = fd;
        fd = ioctl(child, NS_GET_PARENT);
    }
    return fd < 0 || fstat(fd, &status) < 0 ? 0 : status.st_ino;
}

static void list_numbers(const char *path, IdVector *numbers)
{
    _cleanup_(closedirp) DIR *directory = open_directory_at(AT_FDCWD, path);

    for (const char *name; directory && (name = directory_next(directory));) {
        uint64_t number;
        if (parse_unsigned(name, INT32_MAX, &number) == 0)
            VECTOR_PUSH(numbers, (uint32_t)number);
    }
}

/* Finds the thread of process PID that has the number TID in NAMESPACE, LEVEL below ours. */
static int find_thread(uint32_t pid, ino_t namespace, size_t level, pid_t tid, bool is_first_only,
                       TaskId *ret)
{
    _cleanup_vector_ TaskVector threads = {};

    if (is_first_only)
        VECTOR_PUSH(&threads, { pid, pid });
    else
        proc_list_threads(pid, &threads);

    VECTOR_FOREACH(thread, &threads) {
        _cleanup_(task_status_done) TaskStatus status = {};

        if (task_status_read(thread->tid, &status) < 0)
            continue;
        if (status.namespace_pids.n <= level)
            break;
        if (status.namespace_pids.items[level] == (uint32_t)tid &&
            namespace_above((pid_t)thread->tid, status.namespace_pids.n - 1 - level) == namespace) {
            *ret = *thread;
            return 0;
        }
    }
    return -ESRCH;
}

/* Most often the number is a process's, and a new one's, so those are tried first. */
static int find_in_namespace(pid_t caller, size_t level, pid_t tid, TaskId *ret)
{
    _cleanup_vector_ IdVector pids = {};
    ino_t namespace = namespace_above(caller, 0);

    list_numbers("/proc", &pids);
    for (int pass = 0; namespace && pass < 2; pass++)
        for (size_t i = pids.n; i-- > 0;)
            if (find_thread(pids.items[i], namespace, level, tid, pass == 0, ret) == 0)
                return 0;
    return -ESRCH;
}

int proc_resolve_task(pid_t caller, pid_t tid, TaskId *ret)
{
    _cleanup_(task_status_done) TaskStatus of_caller = {}, of_target = {};

    if (task_status_read((uint32_t)caller, &of_caller) < 0)
        return -EREMOTE;
    if (of_caller.namespace_pids.n > 1)
        return find_in_namespace(caller, of_caller.namespace_pids.n - 1, tid, ret);

    if (task_status_read((uint32_t)tid, &of_target) < 0)
        return -ESRCH;

    *ret = (TaskId){ of_target.tgid, (uint32_t)tid };
    return 0;
}

bool proc_has_exited(int pidfd)
{
    return poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) != 0;
}

bool proc_is_alive(uint32_t pid)
{
    _cleanup_close_ int pidfd = open_pidfd(pid);

    return pidfd >= 0 && !proc_has_exited(pidfd);
}

static bool has_namespace(const char *path, ino_t inode)
{
    struct stat status;

    return stat(path, &status) < 0 || status.st_ino == inode;
}

bool proc_has_first_pid_namespace(void)
{
    return has_namespace("/proc/self/ns/pid", FIRST_PID_NAMESPACE);
}

bool proc_has_first_cgroup_namespace(void)
{
    return has_namespace("/proc/self/ns/cgroup", FIRST_CGROUP_NAMESPACE);
}

/* Unlike the files in it, the directory is the user's even if the process is not dumpable. */
void proc_read_uid(uint32_t pid, uint32_t *uid)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%u", pid);
    struct stat status;

    /* A process that is reaped meanwhile reads as root's. */
    if (stat(path, &status) == 0 && (status.st_uid != 0 || *uid == 0 || stat(path, &status) == 0))
        *uid = status.st_uid;
}

void proc_list_threads(uint32_t pid, TaskVector *tasks)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%u/task", pid);
    _cleanup_vector_ IdVector tids = {};

    list_numbers(path, &tids);
    VECTOR_FOREACH(tid, &tids)
        VECTOR_PUSH(tasks, { pid, *tid });
}

uint32_t proc_parent_of(uint32_t pid)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%u/stat", pid), *text = NULL;

    /* "PID (NAME) STATE PARENT", where NAME may hold anything. */
    const char *end = read_file_at(AT_FDCWD, path, &text) < 0 ? NULL : strrchr(text, ')');
    return end && strlen(end) > 4 ? (uint32_t)strtoul(end + 4, NULL, 10) : 0;
}

void proc_list_descendants(pid_t pid, IdVector *ret)
{
    _cleanup_vector_ IdVector all = {};
    _cleanup_(map_free) Map first_child = {}, next_sibling = {};

    list_numbers("/proc", &all);
    VECTOR_FOREACH(child, &all) {
        uint32_t parent = *child == (uint32_t)pid ? 0 : proc_parent_of(*child);
        uint64_t sibling = map_get(&first_child, parent);

        if (sibling)
            map_put(&next_sibling, *child, sibling);
        map_put(&first_child, parent, *child);
    }

    for (size_t next = 0, parent = (size_t)pid;; parent = ret->items[next++]) {
        for (uint64_t child = map_get(&first_child, parent); child;
             child = map_get(&next_sibling, child))
            VECTOR_PUSH(ret, (uint32_t)child);
        if (next == ret->n)
            break;
    }
}
