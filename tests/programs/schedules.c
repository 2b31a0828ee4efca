/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Programs whose threads run and wait in patterns that a collector can get wrong. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "work.h"

static void say_ready_and_wait(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
}

static double wall_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((always_inline)) static inline void spin_until(double end)
{
    while (wall_seconds() < end)
        for (volatile int i = 0; i < 100; i++)
            continue;
}

KEEP static void quarter(double end)
{
    spin_until(end);
}

KEEP static void rest(double end)
{
    spin_until(end);
}

/* HZ SECONDS: spends the first quarter of each period of the clock in one function. */
static void in_step(char **arguments)
{
    double period = 1 / strtod(arguments[0], NULL), seconds = strtod(arguments[1], NULL);

    while (cpu_seconds() < seconds) {
        double start = (double)(long)(wall_seconds() / period) * period;

        quarter(start + period / 4);
        rest(start + period);
    }
}

KEEP static void *work_briefly(void *unused)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
    return unused;
}

static double process_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* THREADS SECONDS: after a line of input, starts so many at a time, over and over. Prints the CPU
 * time that this took. */
static void churn(char **arguments)
{
    size_t n = strtoul(arguments[0], NULL, 10);
    pthread_t *threads = calloc(n, sizeof *threads);
    pthread_attr_t small;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    say_ready_and_wait();

    double start = process_seconds();
    while (process_seconds() - start < strtod(arguments[1], NULL)) {
        for (size_t i = 0; i < n; i++)
            if (pthread_create(&threads[i], &small, work_briefly, NULL) != 0)
                abort();
        for (size_t i = 0; i < n; i++)
            pthread_join(threads[i], NULL);
    }
    printf("%f\n", process_seconds() - start);
    free(threads);
}

static int there[2], back[2];

KEEP static void *answer(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1;) {
        if (byte)
            usleep(20000);
        if (write(back[1], &byte, 1) != 1)
            break;
    }
    return unused;
}

KEEP static void exchange(char byte)
{
    if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
        abort();
    NO_TAIL_CALL();
}

/* These two wait at the same instruction, with the same stack pointer. */
KEEP static void ask_quickly(void)
{
    exchange(0);
    NO_TAIL_CALL();
}

KEEP static void ask_slowly(void)
{
    exchange(1);
    NO_TAIL_CALL();
}

/* ROUNDS SLOW: two threads pass a byte to and fro, and SLOW times in between it takes long. Prints
 * the wall time of each kind. */
static void ping_pong(char **arguments)
{
    long rounds = strtol(arguments[0], NULL, 10), slow = strtol(arguments[1], NULL, 10);
    double slow_seconds = 0, start = wall_seconds();
    pthread_t thread;

    if (pipe(there) < 0 || pipe(back) < 0 || pthread_create(&thread, NULL, answer, NULL) != 0)
        abort();
    for (long i = 1; i <= rounds; i++) {
        ask_quickly();
        if (slow > 0 && i % (rounds / slow) == 0) {
            double before = wall_seconds();

            ask_slowly();
            slow_seconds += wall_seconds() - before;
        }
    }
    printf("ask_quickly %f\nask_slowly %f\n", wall_seconds() - start - slow_seconds, slow_seconds);
}

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;

KEEP static void *lock_backwards(void *unused)
{
    pthread_mutex_lock(&second);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&first);
    return unused;
}

KEEP static void deadlock(char **arguments)
{
    pthread_t thread;

    pthread_barrier_init(&barrier, NULL, 2);
    pthread_mutex_lock(&first);
    pthread_create(&thread, NULL, lock_backwards, NULL);
    pthread_barrier_wait(&barrier);
    puts("ready");
    fflush(stdout);
    pthread_mutex_lock(&second);
    NO_TAIL_CALL();
}

KEEP static void *chosen(void *unused)
{
    printf("%d\n", gettid());
    fflush(stdout);
    pthread_barrier_wait(&barrier);
    burn(0.3);
    return unused;
}

KEEP static void unchosen(void)
{
    burn(0.3);
}

/* Prints its second thread's id. After a line of input both work, and after another it ends. */
static void two_threads(char **arguments)
{
    pthread_t thread;

    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, chosen, NULL);
    getchar();
    pthread_barrier_wait(&barrier);
    unchosen();
    pthread_join(thread, NULL);
    say_ready_and_wait();
}

int main(int argc, char **argv)
{
    static const Mode modes[] = {
        MODE(in_step), MODE(churn), MODE(ping_pong), MODE(deadlock), MODE(two_threads), {},
    };
    int status = run_mode(modes, argv);

    NO_TAIL_CALL();
    return status;
}
