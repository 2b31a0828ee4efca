/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/shared/sandbox.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/fs.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "common/base/io.h"
#include "daemon/shared/machine.h"
#include "daemon/shared/user-namespace.h"

/* LeakSanitizer stops the process with ptrace when it exits. */
#if defined __SANITIZE_ADDRESS__
#define HAS_LEAK_CHECKER
#elif defined __has_feature
#if __has_feature(address_sanitizer)
#define HAS_LEAK_CHECKER
#endif
#endif

#define COLLECTOR_CAPABILITIES "cap_bpf,cap_perfmon,cap_ipc_lock,cap_dac_read_search=ep"

/* One system call, allowed if its argument number `argument`, masked, has the given value. */
typedef struct Allowance {
    int call;
    unsigned argument;
    uint64_t mask, value;
} Allowance;

#define ALLOW(name)                                                                                \
    {                                                                                              \
        .call = SCMP_SYS(name)                                                                     \
    }
#define ALLOW_IF(name, argument, mask, value)                                                      \
    {                                                                                              \
        SCMP_SYS(name), argument, mask, value                                                      \
    }

static const Allowance either[] = {
    ALLOW(brk),          ALLOW(clock_gettime),  ALLOW(clock_nanosleep),
    ALLOW(close),        ALLOW(exit),           ALLOW(exit_group),
    ALLOW(fstat),        ALLOW(futex),          ALLOW(getdents64),
    ALLOW(getpid),       ALLOW(gettid),         ALLOW(lseek),
    ALLOW(madvise),      ALLOW(mmap),           ALLOW(mprotect),
    ALLOW(mremap),       ALLOW(munmap),         ALLOW(newfstatat),
    ALLOW(poll),         ALLOW(ppoll),          ALLOW(pread64),
    ALLOW(read),         ALLOW(recvmsg),        ALLOW(restart_syscall),
    ALLOW(rt_sigaction), ALLOW(rt_sigprocmask), ALLOW(rt_sigreturn),
    ALLOW(sendmsg),      ALLOW(sigaltstack),    ALLOW(sysinfo),
    ALLOW(write),
};

static const Allowance collector[] = {
    ALLOW(bpf),
    ALLOW(epoll_ctl),
    ALLOW(epoll_pwait),
    ALLOW(epoll_wait),
    ALLOW(getrandom),
    ALLOW(ioctl),
    ALLOW(open_by_handle_at),
    ALLOW(perf_event_open),
    ALLOW(pidfd_open),
    ALLOW(rseq),
    ALLOW(sched_getaffinity),
    ALLOW(sched_yield),
    ALLOW(set_robust_list),
    ALLOW_IF(clone, 0, CLONE_THREAD, CLONE_THREAD),
    ALLOW_IF(fcntl, 1, UINT32_MAX, F_DUPFD_CLOEXEC),
    ALLOW_IF(kill, 1, UINT32_MAX, 0),
    ALLOW_IF(openat, 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY),
};

static const Allowance sampler[] = {
    ALLOW(epoll_ctl),
    ALLOW(epoll_pwait),
    ALLOW(epoll_wait),
    ALLOW(pidfd_open),
    ALLOW(readlinkat),
    ALLOW(rseq),
    ALLOW(sched_getaffinity),
    ALLOW(set_robust_list),
    ALLOW_IF(clone, 0, CLONE_THREAD, CLONE_THREAD),
    ALLOW_IF(openat, 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY),
    ALLOW_IF(fcntl, 1, UINT32_MAX, F_GETFL),
    ALLOW_IF(fcntl, 1, UINT32_MAX, F_SETFD),
    ALLOW_IF(ioctl, 1, UINT32_MAX, PERF_EVENT_IOC_DISABLE),
    ALLOW_IF(ioctl, 1, UINT32_MAX, PERF_EVENT_IOC_ENABLE),
    ALLOW_IF(ioctl, 1, UINT32_MAX, PERF_EVENT_IOC_ID),
    ALLOW_IF(ioctl, 1, UINT32_MAX, PERF_EVENT_IOC_SET_OUTPUT),
    ALLOW_IF(ioctl, 1, UINT32_MAX, PERF_EVENT_IOC_PAUSE_OUTPUT),
    ALLOW_IF(ioctl, 1, UINT32_MAX, PERF_EVENT_IOC_PERIOD),
};

static const Allowance recorder[] = {
    ALLOW(access),
    ALLOW(clock_getres),
    ALLOW(faccessat),
    ALLOW(fchmod),
    ALLOW(fchown),
    ALLOW(fcntl),
    ALLOW(fdatasync),
    ALLOW(fstatfs),
    ALLOW(fsync),
    ALLOW(ftruncate),
    ALLOW(geteuid),
    ALLOW(getrandom),
    ALLOW(gettimeofday),
    ALLOW(openat),
    ALLOW(openat2),
    ALLOW(pwrite64),
    ALLOW(readlinkat),
    ALLOW(rseq),
    ALLOW(sched_getaffinity),
    ALLOW(sched_yield),
    ALLOW(set_robust_list),
    ALLOW(shutdown),
    ALLOW(unlink),
    ALLOW(unlinkat),
    ALLOW_IF(clone, 0, CLONE_THREAD, CLONE_THREAD),
    ALLOW_IF(ioctl, 1, UINT32_MAX, FS_IOC_GETVERSION),
    ALLOW_IF(setpriority, 1, UINT32_MAX, 0),
};

static const Allowance opener[] = {
    ALLOW(rseq),
    ALLOW(sched_getaffinity),
    ALLOW(set_robust_list),
    ALLOW_IF(clone, 0, CLONE_THREAD, CLONE_THREAD),
    ALLOW(openat2),
    ALLOW(readlinkat),
    ALLOW(setfsgid),
    ALLOW(setfsuid),
    ALLOW(setgroups),
    ALLOW_IF(fcntl, 1, UINT32_MAX, F_GETFL),
    ALLOW_IF(fcntl, 1, UINT32_MAX, F_SETFD),
    ALLOW_IF(openat, 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY),
};

static const Allowance emulator[] = {
    ALLOW(epoll_ctl),
    ALLOW(epoll_pwait),
    ALLOW(epoll_wait),
    ALLOW(get_robust_list),
    ALLOW(process_vm_readv),
    ALLOW(rseq),
    ALLOW(sched_getaffinity),
    ALLOW(set_robust_list),
    ALLOW_IF(clone, 0, CLONE_THREAD, CLONE_THREAD),
    ALLOW_IF(openat, 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY),
    ALLOW_IF(sched_setaffinity, 0, UINT32_MAX, 0),
};

/* What profd needs itself, what a helper needs until it has its own filter, and all of the
 * above. */
static const Allowance daemon_and_helpers[] = {
    ALLOW(accept4),
    ALLOW(access),
    ALLOW(arch_prctl),
    ALLOW(bind),
    ALLOW(capget),
    ALLOW(capset),
    ALLOW(chdir),
    ALLOW(chmod),
    ALLOW(clock_getres),
    ALLOW(close_range),
    ALLOW(connect),
    ALLOW(dup),
    ALLOW(dup2),
    ALLOW(dup3),
    ALLOW(epoll_create1),
    ALLOW(epoll_ctl),
    ALLOW(epoll_pwait),
    ALLOW(epoll_wait),
    ALLOW(eventfd2),
    ALLOW(execve),
    ALLOW(execveat),
    ALLOW(faccessat),
    ALLOW(faccessat2),
    ALLOW(fallocate),
    ALLOW(fchdir),
    ALLOW(fchmod),
    ALLOW(fchmodat),
    ALLOW(fchown),
    ALLOW(fchownat),
    ALLOW(fcntl),
    ALLOW(fdatasync),
    ALLOW(flock),
    ALLOW(fstatfs),
    ALLOW(fsync),
    ALLOW(ftruncate),
    ALLOW(get_robust_list),
    ALLOW(getcpu),
    ALLOW(getcwd),
    ALLOW(getegid),
    ALLOW(geteuid),
    ALLOW(getgid),
    ALLOW(getpeername),
    ALLOW(getrandom),
    ALLOW(getresgid),
    ALLOW(getresuid),
    ALLOW(getsockname),
    ALLOW(getsockopt),
    ALLOW(gettimeofday),
    ALLOW(getuid),
    ALLOW(ioctl),
    ALLOW(kill),
    ALLOW(listen),
    ALLOW(memfd_create),
    ALLOW(mkdir),
    ALLOW(mkdirat),
    ALLOW(openat),
    ALLOW(openat2),
    ALLOW(perf_event_open),
    ALLOW(pidfd_open),
    ALLOW(pipe2),
    ALLOW(prctl),
    ALLOW(prlimit64),
    ALLOW(process_vm_readv),
    ALLOW(pwrite64),
    ALLOW(readlink),
    ALLOW(readlinkat),
    ALLOW(readv),
    ALLOW(recvfrom),
    ALLOW(renameat),
    ALLOW(renameat2),
    ALLOW(rmdir),
    ALLOW(rseq),
    ALLOW(sched_getaffinity),
    ALLOW(sched_setaffinity),
    ALLOW(sched_setattr),
    ALLOW(sched_yield),
    ALLOW(seccomp),
    ALLOW(sendfile),
    ALLOW(sendto),
    ALLOW(set_robust_list),
    ALLOW(set_tid_address),
    ALLOW(setfsgid),
    ALLOW(setfsuid),
    ALLOW(setgroups),
    ALLOW(setpriority),
    ALLOW(setresgid),
    ALLOW(setresuid),
    ALLOW(setsid),
    ALLOW(setsockopt),
    ALLOW(shutdown),
    ALLOW(socketpair),
    ALLOW(statfs),
    ALLOW(statx),
    ALLOW(sysinfo),
    ALLOW(tgkill),
    ALLOW(umask),
    ALLOW(uname),
    ALLOW(unlink),
    ALLOW(unlinkat),
    ALLOW(wait4),
    ALLOW(writev),
    ALLOW_IF(clone, 0, CLONE_NEWUSER, 0),
    ALLOW_IF(setns, 1, UINT32_MAX, CLONE_NEWUSER),
    ALLOW_IF(socket, 0, UINT32_MAX, AF_UNIX),
#ifdef HAS_LEAK_CHECKER
    ALLOW(getppid),
    ALLOW(open),
    ALLOW(ptrace),
    ALLOW(stat),
    ALLOW(getdents),
#endif
};

static int allow(scmp_filter_ctx filter, const Allowance *allowances, size_t n)
{
    int r = 0;

    for (const Allowance *one = allowances; one < allowances + n && r == 0; one++)
        r = seccomp_rule_add(filter, SCMP_ACT_ALLOW, one->call, one->mask ? 1 : 0,
                             SCMP_CMP(one->argument, SCMP_CMP_MASKED_EQ, one->mask, one->value));
    return r;
}

/* As far as we hold them: a container may have withheld some. */
static int keep_capabilities(const char *text)
{
    cap_t wanted = MUST(cap_from_text(text)), held = MUST(cap_get_proc());

    for (cap_value_t one = 0; one < cap_max_bits(); one++) {
        cap_flag_value_t is_held = CAP_CLEAR;

        cap_get_flag(held, one, CAP_PERMITTED, &is_held);
        if (is_held == CAP_CLEAR) {
            cap_set_flag(wanted, CAP_PERMITTED, 1, &one, CAP_CLEAR);
            cap_set_flag(wanted, CAP_EFFECTIVE, 1, &one, CAP_CLEAR);
        }
    }

    int r = cap_set_proc(wanted) < 0 ? negative_errno() : 0;
    cap_free(wanted);
    cap_free(held);
    return r;
}

/* CAPABILITIES is NULL to keep them all. Other calls fail with ENOSYS, which libraries take as a
 * cue to use an older one. */
static int confine(const char *capabilities, const Allowance *allowances, size_t n)
{
    int r = capabilities ? keep_capabilities(capabilities) : 0;
    if (r < 0)
        return r;

    scmp_filter_ctx filter = MUST(seccomp_init(SCMP_ACT_ERRNO(ENOSYS)));
    r = allow(filter, either, ELEMENTSOF(either)) ?: allow(filter, allowances, n)
                                                  ?: seccomp_load(filter);
    seccomp_release(filter);
    return r;
}

/* A change of uid can have made the process dumpable again. */
static int confine_helper(const char *capabilities, const Allowance *allowances, size_t n)
{
    return prctl(PR_SET_DUMPABLE, 0) < 0 ? negative_errno() : confine(capabilities, allowances, n);
}

/* The filter also sets no_new_privs, so an exec gives a helper no capability beyond these. */
int sandbox_enter_daemon(const char *capabilities)
{
    return confine(capabilities, daemon_and_helpers, ELEMENTSOF(daemon_and_helpers));
}

int sandbox_enter_resolver(void)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return negative_errno();
    return keep_capabilities("cap_dac_read_search=ep");
}

int sandbox_enter_collector(void)
{
    return confine_helper(machine_demands_sys_admin() ? COLLECTOR_CAPABILITIES " cap_sys_admin=ep"
                                                      : COLLECTOR_CAPABILITIES,
                          collector, ELEMENTSOF(collector));
}

static int take_owners_effective_ids(const Job *job)
{
    if (setgroups(job->n_groups, job->groups) < 0 || setegid(job->gid) < 0 || seteuid(job->uid) < 0)
        return negative_errno();
    return 0;
}

static int take_owners_ids(const Job *job)
{
    if (setgroups(job->n_groups, job->groups) < 0 || setresgid(job->gid, job->gid, job->gid) < 0 ||
        setresuid(job->uid, job->uid, job->uid) < 0)
        return negative_errno();
    return 0;
}

/* Leaves the process with the rights that the owner has, and no more. */
static int become_owner(const Job *job, bool keeps_root_ids)
{
    _cleanup_(user_namespace_done) UserNamespace userns = user_namespace_find(job);

    if (userns.fd >= 0)
        return user_namespace_enter(&userns, job, keeps_root_ids);
    return (keeps_root_ids ? take_owners_effective_ids : take_owners_ids)(job)
               ?: keep_capabilities("=");
}

/* A process can neither leave a user namespace nor take back its real uid, so a child process does
 * this work. */
static int open_in_child(const Job *job, OpenFunction *open, const void *argument)
{
    int pair[2], result = -EIO, fd = -1;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return negative_errno();

    _cleanup_close_ int ours = pair[0], theirs = pair[1];
    pid_t child = fork();
    if (child < 0)
        return negative_errno();
    if (child == 0) {
        result = become_owner(job, false) ?: open(argument);
        message_send(theirs, &result, sizeof result, result);
        _exit(EXIT_SUCCESS);
    }

    waitpid(child, NULL, 0);
    message_receive(ours, &result, sizeof result, &fd);
    if (fd >= 0)
        return fd;
    return result < 0 ? result : -EIO;
}

int sandbox_open_as_owner(const Job *job, OpenFunction *open, const void *argument)
{
    _cleanup_(user_namespace_done) UserNamespace userns = user_namespace_find(job);

    if (userns.fd >= 0)
        return open_in_child(job, open, argument);

    _cleanup_close_ int fd = take_owners_effective_ids(job) ?: open(argument);
    return seteuid(0) < 0 ? negative_errno() : TAKE_FD(fd);
}

int sandbox_enter_sampler(const Job *job)
{
    if (job->uid == 0 || (job->plan.is_system_wide && !job->plan.counts))
        return take_owners_effective_ids(job)
                   ?: confine_helper("cap_sys_ptrace=ep", sampler, ELEMENTSOF(sampler));
    return become_owner(job, true) ?: confine_helper(NULL, sampler, ELEMENTSOF(sampler));
}

/* The kernel takes the first of these away whenever the file system's uid is not root's. */
int sandbox_enter_opener(void)
{
    return confine_helper("cap_dac_read_search,cap_setgid,cap_setuid,cap_sys_ptrace=ep", opener,
                          ELEMENTSOF(opener));
}

int sandbox_enter_recorder(const Job *job)
{
    return become_owner(job, false) ?: confine_helper(NULL, recorder, ELEMENTSOF(recorder));
}

int sandbox_enter_emulator(const Job *job)
{
    return become_owner(job, false) ?: confine_helper(NULL, emulator, ELEMENTSOF(emulator));
}

/* Nothing is mapped at address zero, so the read fails, and its error tells whether access is
 * allowed. */
static int try_reading_memory(const void *pid)
{
    char byte;

    process_vm_readv(*(const pid_t *)pid, &(struct iovec){ &byte, 1 }, 1,
                     &(struct iovec){ NULL, 1 }, 1, 0);
    return negative_errno();
}

bool sandbox_emulator_may_read(const Job *job, pid_t pid)
{
    return open_in_child(job, try_reading_memory, &pid) != -EPERM;
}
