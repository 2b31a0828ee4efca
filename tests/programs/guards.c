/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Puts profd's guards to the test. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static void exec_rest(char **arguments)
{
    execvp(arguments[0], arguments);
    perror(arguments[0]);
    exit(127);
}

static void say_ready(void)
{
    puts("ready");
    fflush(stdout);
}

/* ADDRESS: works under a chain of frame pointers that claims to go on in the kernel. */
KEEP static void forge(char **arguments)
{
    uint64_t address = strtoull(arguments[0], NULL, 16), chain[8];
    const uint64_t returns[] = { PERF_CONTEXT_KERNEL, address, PERF_CONTEXT_USER, address };

    for (size_t i = 0; i < 4; i++) {
        chain[2 * i] = i < 3 ? (uintptr_t)&chain[2 * i + 2] : 0;
        chain[2 * i + 1] = returns[i];
    }
    while (cpu_seconds() < 0.3) {
        long n = 1000000;
#ifdef __x86_64__
        __asm__ volatile("xchg %1, %%rbp\n1: dec %0\njnz 1b\nxchg %1, %%rbp"
                         : "+c"(n)
                         : "d"(chain)
                         : "memory", "cc");
#else
        __asm__ volatile("mov x9, x29\nmov x29, %1\n1: subs %0, %0, #1\nb.ne 1b\nmov x29, x9"
                         : "+r"(n)
                         : "r"(chain)
                         : "x9", "memory", "cc");
#endif
    }
}

/* COMMAND...: after a line of input, overflows its CPU's sideband ring and then execs. */
static void flood(char **arguments)
{
    int fd = open("/proc/self/exe", O_RDONLY);
    cpu_set_t one = {};

    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    burn(0.05);
    say_ready();
    getchar();

    /* Renames make the smallest records, and leave no room for an exit. */
    for (int i = 0; i < 20000; i++)
        munmap(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0), 4096);
    for (int i = 0; i < 100; i++)
        prctl(PR_SET_NAME, "flood");
    exec_rest(arguments);
}

static void deny(unsigned call)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }) < 0)
        abort();
}

/* COMMAND... */
static void deny_perf(char **arguments)
{
    deny(SYS_perf_event_open);
    exec_rest(arguments);
}

/* COMMAND... */
static void deny_bpf(char **arguments)
{
    deny(SYS_bpf);
    exec_rest(arguments);
}

/* UID COMMAND... */
static void as_user(char **arguments)
{
    uid_t id = strtoul(arguments[0], NULL, 10);

    if (setgroups(0, NULL) < 0 || setgid(id) < 0 || setuid(id) < 0)
        abort();
    exec_rest(arguments + 1);
}

static void not_dumpable(char **arguments)
{
    prctl(PR_SET_DUMPABLE, 0);
    say_ready();
    getchar();
}

/* TEXT: works with many copies of the text, reversed, on its stack. */
KEEP static void hold_secret(char **arguments)
{
    volatile char copies[4096];
    size_t length = strlen(arguments[0]);

    for (size_t i = 0; i < sizeof copies; i++)
        copies[i] = arguments[0][length - 1 - i % length];
    burn(0.2);
    copies[0]++;
}

/* TEXT: works, and then holds the text while it is not dumpable. */
KEEP static void turn_private(char **arguments)
{
    burn(0.3);
    prctl(PR_SET_DUMPABLE, 0);
    hold_secret(arguments);
}

static volatile sig_atomic_t must_settle;

static void settle(int number)
{
    must_settle = 1;
}

/* TEXT: is dumpable half of the time. After SIGUSR1 it is not, and holds the text. */
static void flicker(char **arguments)
{
    signal(SIGUSR1, settle);
    say_ready();
    for (int i = 0; !must_settle; i++)
        prctl(PR_SET_DUMPABLE, i % 2);
    prctl(PR_SET_DUMPABLE, 0);
    hold_secret(arguments);
}

/* PID COMMAND...: runs the command in a child with this pid. It takes root. */
static void with_pid(char **arguments)
{
    pid_t wanted = (pid_t)strtol(arguments[0], NULL, 10);
    struct clone_args options = { .exit_signal = SIGCHLD,
                                  .set_tid = (uintptr_t)&wanted,
                                  .set_tid_size = 1 };
    int status;

    long child = syscall(SYS_clone3, &options, sizeof options);
    if (child == 0)
        exec_rest(arguments + 1);
    if (child < 0 || waitpid(wanted, &status, 0) < 0 || status != 0)
        exit(1);
}

/* DIRECTORY COMMAND...: starts the command in a child that is born in this cgroup. */
static void into_cgroup(char **arguments)
{
    struct clone_args options = { .flags = CLONE_INTO_CGROUP,
                                  .exit_signal = SIGCHLD,
                                  .cgroup = open(arguments[0], O_RDONLY | O_CLOEXEC) };
    int status;

    long child = syscall(SYS_clone3, &options, sizeof options);
    if (child == 0)
        exec_rest(arguments + 1);
    if (child < 0 || wait(&status) < 0 || status != 0)
        exit(1);
}

static volatile sig_atomic_t signals;

static void count(int number)
{
    signals++;
}

/* Prints how many interrupts and terminations came close together. */
static void count_signals(char **arguments)
{
    signal(SIGINT, count);
    signal(SIGTERM, count);
    say_ready();
    while (signals == 0)
        continue;
    burn(0.3);
    printf("%d\n", signals);
}

int main(int argc, char **argv)
{
    static const Mode modes[] = {
        MODE(forge),
        MODE(flood),
        MODE(deny_perf),
        MODE(as_user),
        MODE(not_dumpable),
        MODE(count_signals),
        MODE(hold_secret),
        MODE(deny_bpf),
        MODE(turn_private),
        MODE(with_pid),
        MODE(into_cgroup),
        MODE(flicker),
        {},
    };

    return run_mode(modes, argv);
}
