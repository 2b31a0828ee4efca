/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/shared/user-namespace.h"

#include <grp.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/capability.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/process.h"
#include "daemon/shared/machine.h"

static bool is_our_namespace(int fd)
{
    struct stat ours, status;

    return stat("/proc/self/ns/user", &ours) < 0 || fstat(fd, &status) < 0 ||
           status.st_ino == ours.st_ino;
}

/* Whoever owns the namespace just below ours has every capability in all that are inside of it. */
static int find_outermost_owner(int namespace_fd, uid_t *ret)
{
    _cleanup_close_ int fd = fcntl(namespace_fd, F_DUPFD_CLOEXEC, 0);

    for (;;) {
        _cleanup_close_ int child = TAKE_VALUE(fd, ioctl(fd, NS_GET_PARENT));

        if (fd < 0)
            return negative_errno();
        if (is_our_namespace(fd))
            return ioctl(child, NS_GET_OWNER_UID, ret) < 0 ? negative_errno() : 0;
    }
}

/* The caller's pid may have gone to another process, or the caller may have run a setuid program.
 * What is read here counts only if all of that process's uids are the client's. */
static int read_capabilities(int process_fd, uid_t uid, uint64_t *ret)
{
    _cleanup_(task_status_done) TaskStatus status = {};

    int r = task_status_read_at(process_fd, "status", &status);
    if (r < 0)
        return r;

    ARRAY_FOREACH(id, status.uids)
        if (*id != uid)
            return -EPERM;

    *ret = status.effective_capabilities;
    return 0;
}

static bool is_namespace_of(int process_fd, int namespace_fd)
{
    struct stat now, before;

    return fstatat(process_fd, "ns/user", &now, 0) == 0 && fstat(namespace_fd, &before) == 0 &&
           now.st_ino == before.st_ino;
}

UserNamespace user_namespace_find(const Job *job)
{
    UserNamespace userns = { .fd = -1 };

    if (job->uid == 0 || job->plan.is_system_wide || job->sampler.caller <= 0)
        return userns;

    _cleanup_free_ char *path = must_asprintf("/proc/%d", job->sampler.caller);
    _cleanup_close_ int process = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _cleanup_close_ int fd = openat(process, "ns/user", O_RDONLY | O_CLOEXEC);

    /* The capabilities must be those that it has in this namespace, and not in a later one. */
    if (fd >= 0 && !is_our_namespace(fd) && find_outermost_owner(fd, &userns.owner) == 0 &&
        userns.owner != job->uid &&
        read_capabilities(process, job->uid, &userns.capabilities) == 0 &&
        is_namespace_of(process, fd))
        userns.fd = TAKE_FD(fd);
    return userns;
}

static int set_capabilities(uint64_t wanted)
{
    cap_t set = MUST(cap_init());

    for (cap_value_t one = 0; one < MIN(cap_max_bits(), 64); one++)
        if (wanted >> one & 1) {
            cap_set_flag(set, CAP_PERMITTED, 1, &one, CAP_SET);
            cap_set_flag(set, CAP_EFFECTIVE, 1, &one, CAP_SET);
        }

    int r = cap_set_proc(set) < 0 ? negative_errno() : 0;
    cap_free(set);
    return r;
}

/* The owner's effective uid is what lets us in. The saved uid meanwhile holds the client's, whose
 * number inside we then learn. */
int user_namespace_enter(const UserNamespace *userns, const Job *job, bool keeps_root_ids)
{
    uid_t unmapped = (uid_t)machine_sysctl("kernel/overflowuid"), real, effective, inside;

    if (setgroups(job->n_groups, job->groups) < 0 || setresgid(job->gid, job->gid, job->gid) < 0 ||
        setresuid(0, userns->owner, job->uid) < 0 || setns(userns->fd, CLONE_NEWUSER) < 0 ||
        getresuid(&real, &effective, &inside) < 0)
        return negative_errno();
    if (inside == unmapped)
        return -EACCES;
    if (setresuid(keeps_root_ids ? (uid_t)-1 : inside, inside, inside) < 0)
        return negative_errno();
    return set_capabilities(userns->capabilities);
}

uint32_t user_namespace_with_ptrace(const UserNamespace *userns)
{
    struct stat status;

    if (userns->fd < 0 || !(userns->capabilities >> CAP_SYS_PTRACE & 1) ||
        fstat(userns->fd, &status) < 0)
        return 0;
    return (uint32_t)status.st_ino;
}

void user_namespace_done(UserNamespace *userns)
{
    closep(&userns->fd);
}
