/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes the same tangled path in every round, through libc and thread-local data.
 *
 *     paths run|threads   prints a checksum and exits with 7
 *     paths step          prints its mappings, then each address of three single-stepped rounds */
#define _GNU_SOURCE
#include <elf.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define N 24
#define ROUNDS 300000

static __thread struct {
    _Alignas(4096) char text[N + 1];
    unsigned numbers[N];
    unsigned long sum;
} own;

static int compare(const void *left, const void *right)
{
    return *(const unsigned *)left < *(const unsigned *)right ? -1 : 1;
}

__attribute__((noinline)) static unsigned collatz(unsigned n)
{
    return n <= 1 ? 0 : n % 2 ? 1 + collatz(3 * n + 1) * 3 : collatz(n / 2) ^ 5;
}

__attribute__((noinline)) static void run(int rounds)
{
    for (unsigned seed = 1; rounds-- > 0; seed = 1) {
        for (int i = 0; i < N; i++) {
            own.numbers[i] = (seed = seed * 1103515245 + 12345) >> 16;
            own.text[i] = (char)('0' + own.numbers[i] % 10);
        }
        qsort(own.numbers, N, sizeof *own.numbers, compare);
        own.sum += strtoul(own.text + N - 9, NULL, 10) + strlen(own.text + own.numbers[3] % 8);
        own.sum += collatz(own.numbers[0] % 64);
    }
}

static void *work(void *unused)
{
    run(ROUNDS);

    /* A profiler that used signals or ptrace would cut this short. */
    if (nanosleep(&(struct timespec){ 0, 20000000 }, NULL) < 0)
        perror("nanosleep");
    printf("%lu\n", own.sum);
    return NULL;
}

static int step(void)
{
    struct user_regs_struct registers;
    FILE *maps = fopen("/proc/self/maps", "r");
    int status;

    run(1);
    for (int c; maps && (c = getc(maps)) != EOF;)
        putchar(c);

    pid_t child = fork();
    if (child == 0) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        raise(SIGSTOP);
        run(3);
        _exit(0);
    }
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS,
               &(struct iovec){ &registers, sizeof registers });
#ifdef __x86_64__
        printf("%llx\n", registers.rip);
#endif
        ptrace(PTRACE_SINGLESTEP, child, 0, 0);
    }
    return 0;
}

int main(int argc, char **argv)
{
    pthread_t threads[2];

    if (strcmp(argv[1], "step") == 0)
        return step();
    if (strcmp(argv[1], "run") == 0)
        work(NULL);
    for (int i = 0; strcmp(argv[1], "threads") == 0 && i < 4; i++)
        if (i < 2)
            pthread_create(&threads[i], NULL, work, NULL);
        else
            pthread_join(threads[i - 2], NULL);
    return 7;
}
