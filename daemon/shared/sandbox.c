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

#include "common/base/io.h"

/* LeakSanitizer stops the process with ptrace when it exits. */
#if defined __SANITIZE_ADDRESS__
#define HAS_LEAK_CHECKER
#elif defined __has_feature
#if __has_feature(address_sanitizer)
#define HAS_LEAK_CHECKER
#endif
#endif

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

static const Allowance sampler[] = {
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
    ALLOW(fsync),
    ALLOW(ftruncate),
    ALLOW(geteuid),
    ALLOW(getrandom),
    ALLOW(gettimeofday),
    ALLOW(openat),
    ALLOW(openat2),
    ALLOW(pwrite64),
    ALLOW(rseq),
    ALLOW(sched_getaffinity),
    ALLOW(sched_yield),
    ALLOW(set_robust_list),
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

static const Allowance tracer[] = {
    ALLOW(get_robust_list),
    ALLOW(rseq),
    ALLOW(sched_getaffinity),
    ALLOW(set_robust_list),
    ALLOW_IF(clone, 0, CLONE_THREAD, CLONE_THREAD),
    ALLOW_IF(openat, 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY),
    ALLOW_IF(sched_setaffinity, 0, UINT32_MAX, 0),
};

/* What profd needs itself, what a helper needs until it has its own filter, and all of the above.
 */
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
    ALLOW(clone),
    ALLOW(close_range),
    ALLOW(connect),
    ALLOW(dup),
    ALLOW(dup2),
    ALLOW(dup3),
    ALLOW(epoll_create1),
    ALLOW(epoll_ctl),
    ALLOW(epoll_pwait),
    ALLOW(epoll_wait),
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

/* Other calls fail with ENOSYS, which libraries take as a cue to use an older one. */
static int confine(const char *capabilities, const Allowance *allowances, size_t n)
{
    int r = keep_capabilities(capabilities);
    if (r < 0)
        return r;

    scmp_filter_ctx filter = MUST(seccomp_init(SCMP_ACT_ERRNO(ENOSYS)));
    r = allow(filter, either, ELEMENTSOF(either)) ?: allow(filter, allowances, n)
                                                  ?: seccomp_load(filter);
    seccomp_release(filter);
    return r;
}

/* A change of uid can have made it dumpable again. */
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

int sandbox_act_as_owner(const Job *job)
{
    if (sandbox_act_as_root() < 0 || setgroups(job->n_groups, job->groups) < 0 ||
        setegid(job->gid) < 0 || seteuid(job->uid) < 0)
        return negative_errno();
    return 0;
}

int sandbox_act_as_root(void)
{
    return seteuid(0) < 0 ? negative_errno() : 0;
}

int sandbox_enter_sampler(const Job *job)
{
    bool sees_all = job->uid == 0 || (job->plan.is_wide && !job->plan.counts);

    return sandbox_act_as_owner(job)
               ?: confine_helper(sees_all ? "cap_sys_ptrace=ep" : "=", sampler,
                                 ELEMENTSOF(sampler));
}

/* The kernel takes the first of these away whenever the file system's uid is not root's. */
int sandbox_enter_opener(void)
{
    return confine_helper("cap_dac_read_search,cap_setgid,cap_setuid,cap_sys_ptrace=ep", opener,
                          ELEMENTSOF(opener));
}

static int become_owner(const Job *job)
{
    if (setgroups(job->n_groups, job->groups) < 0 || setresgid(job->gid, job->gid, job->gid) < 0 ||
        setresuid(job->uid, job->uid, job->uid) < 0)
        return negative_errno();
    return 0;
}

int sandbox_enter_recorder(const Job *job)
{
    return become_owner(job) ?: confine_helper("=", recorder, ELEMENTSOF(recorder));
}

int sandbox_enter_tracer(const Job *job)
{
    return become_owner(job) ?: confine_helper("=", tracer, ELEMENTSOF(tracer));
}

int sandbox_tracer_may_read(const Job *job, const char *path)
{
    cap_t before = MUST(cap_get_proc()), none = MUST(cap_dup(before));

    cap_clear_flag(none, CAP_EFFECTIVE);
    int r = sandbox_act_as_owner(job);
    _cleanup_close_ int fd =
        r < 0 || cap_set_proc(none) < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    r = fd < 0 ? negative_errno() : 0;

    if (sandbox_act_as_root() < 0 || cap_set_proc(before) < 0)
        r = negative_errno();
    cap_free(none);
    cap_free(before);
    return r;
}
