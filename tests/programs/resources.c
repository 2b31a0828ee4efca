/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* resources MODE [ARGUMENT...]: uses known amounts of memory, I/O and system calls, or waits for
 * known tasks. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define MIB (1 << 20)

static void touch(size_t bytes)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memset(memory, 1, bytes);
    munmap(memory, bytes);
}

static void copy_zeros(int n_read, int n_written)
{
    static char block[1 << 16];
    int zero = open("/dev/zero", O_RDWR);

    for (int i = 0; i < n_read + n_written; i++)
        if ((i < n_read ? read(zero, block, sizeof block) : write(zero, block, sizeof block)) < 0)
            exit(1);
}

/* consume MIB STATUS: reads 10 MiB and writes 5. */
static void consume(char **arguments)
{
    touch((size_t)atoi(arguments[0]) * MIB);
    copy_zeros(160, 80);
    burn(0.1);
    exit(atoi(arguments[1]));
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

/* measure COMMAND...: prints the kernel's account of the command. */
static void measure(char **arguments)
{
    struct rusage usage;
    pid_t child = fork();

    if (child == 0)
        _exit(execvp(arguments[0], arguments));
    wait4(child, NULL, 0, &usage);
    printf("pid %d\nuser %f\nsystem %f\npeak %ld\n", child, seconds_of(usage.ru_utime),
           seconds_of(usage.ru_stime), usage.ru_maxrss * 1024);
}

KEEP static void frequent(long n)
{
    for (long i = 0; i < n; i++)
        syscall(SYS_getppid);
}

KEEP static void less_frequent(long n)
{
    for (long i = 0; i < n; i++)
        syscall(SYS_getppid);
}

KEEP static void search(void)
{
    for (int i = 0; i < 300; i++)
        if (open("/no/such/file", O_RDONLY) < 0 && i % 3 == 0)
            close(open("/dev/null", O_RDONLY));
    NO_TAIL_CALL();
}

KEEP static void nap(void)
{
    for (int i = 0; i < 4; i++)
        usleep(50000);
    NO_TAIL_CALL();
}

static void calls(char **arguments)
{
    for (int i = 0; i < 100; i++) {
        frequent(3000);
        less_frequent(1000);
    }
    search();
    nap();
    if (write(open("/dev/null", O_WRONLY), "buffer-contents", 15) < 0)
        exit(1);
}

static void *brief_caller(void *unused)
{
    frequent(100);
    return NULL;
}

static void brief_threads(char **arguments)
{
    for (int i = 0; i < 1000; i++) {
        pthread_t thread;

        pthread_create(&thread, NULL, brief_caller, NULL);
        pthread_join(thread, NULL);
    }
}

/* More kinds of call than a thread's table holds. No kernel has these numbers. */
static void unknown_calls(char **arguments)
{
    for (int i = 0; i < 600; i++)
        syscall(700 + i % 200);
}

static void hiding(char **arguments)
{
    frequent(10);
    prctl(PR_SET_DUMPABLE, 0);
    frequent(1000);
    search();
}

static void refused(char **arguments)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };

    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code });
    frequent(100);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

KEEP static void *wants_lock(void *unused)
{
    pthread_setname_np(pthread_self(), "waiter");
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    return NULL;
}

KEEP static void releases_lock(void)
{
    pthread_mutex_unlock(&lock);
    NO_TAIL_CALL();
}

/* Holds the lock for 0.3 s after the other thread has gone to sleep on it. */
static void locking(char **arguments)
{
    pthread_t thread;

    pthread_mutex_lock(&lock);
    pthread_create(&thread, NULL, wants_lock, NULL);
    pthread_setname_np(pthread_self(), "holder");
    while (*(volatile int *)&lock != 2)
        usleep(1000);
    usleep(300000);
    releases_lock();
    pthread_join(thread, NULL);
}

KEEP static void first_phase(void)
{
    burn(0.2);
    frequent(1000);
    NO_TAIL_CALL();
}

KEEP static void second_phase(void)
{
    burn(0.2);
    frequent(200);
    usleep(100000);
    NO_TAIL_CALL();
}

KEEP static void third_phase(void)
{
    burn(0.2);
    frequent(30);
    NO_TAIL_CALL();
}

/* Says when it is ready for each phase, and for its end, and then waits for a line. */
static void phases(char **arguments)
{
    void (*const steps[])(void) = { first_phase, second_phase, third_phase, NULL };

    for (int i = 0; puts("ready") >= 0 && fflush(stdout) == 0 && getchar() == '\n' && steps[i]; i++)
        steps[i]();
}

int main(int argc, char **argv)
{
    return run_mode((Mode[]){ MODE(consume),
                              MODE(measure),
                              MODE(calls),
                              MODE(brief_threads),
                              MODE(unknown_calls),
                              MODE(hiding),
                              MODE(refused),
                              MODE(locking),
                              MODE(phases),
                              {} },
                    argv);
}
