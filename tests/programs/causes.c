/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Slow in several ways. Times itself, and prints "NAME SECONDS" for each part of its work. */
#include <pthread.h>
#include <unistd.h>

#include "work.h"

#define ROUNDS 20
#define INLINE __attribute__((always_inline)) static inline

static double first, second, third;

static double wall_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

KEEP static double shared(double seconds)
{
    return burn(seconds);
}

KEEP static void often(void)
{
    first += shared(0.03);
}

KEEP static void seldom(void)
{
    second += shared(0.01);
    third += burn(0.01);
}

static void callers(char **arguments)
{
    for (int i = 0; i < ROUNDS; i++) {
        often();
        seldom();
    }
    printf("often %f\nseldom %f\nseldom_itself %f\n", first, second, third);
}

KEEP static void jumped_to(void)
{
    second += burn(0.03);
}

KEEP static void jumps(void)
{
    first += burn(0.015);
    jumped_to();
}

KEEP static void tail_call(char **arguments)
{
    for (int i = 0; i < ROUNDS; i++)
        jumps();
    printf("jumps %f\njumped_to %f\n", first, second);
}

/* On one line, and so a macro. */
#define SPIN(n)                                                                                    \
    for (volatile int spun = 0; spun < (n); spun++)                                                \
    continue

INLINE void inner_part(void)
{
    double start = cpu_seconds();

    SPIN(6000000); /* line: inner_part */
    first += cpu_seconds() - start;
}

INLINE void outer_part(void)
{
    double start = cpu_seconds();

    SPIN(4000000); /* line: outer_part */
    second += cpu_seconds() - start;
    inner_part(); /* call: inner_part */
}

KEEP static void inlining(char **arguments)
{
    while (cpu_seconds() < (arguments[0] ? strtod(arguments[0], NULL) : 1)) {
        double start = cpu_seconds();

        SPIN(2000000); /* line: inlining */
        third += cpu_seconds() - start;
        outer_part(); /* call: outer_part */
    }
    printf("inner_part %f\nouter_part %f\ninlining %f\n", first, second, third);
}

KEEP static void nap(useconds_t usec)
{
    double start = wall_seconds();

    usleep(usec);
    second += wall_seconds() - start;
}

KEEP static void compute(double seconds)
{
    double start = wall_seconds();

    burn(seconds);
    first += wall_seconds() - start;
}

/* USEC: of each sleep. */
static void sleeping(char **arguments)
{
    useconds_t usec = (useconds_t)strtoul(arguments[0], NULL, 10);

    while (second < 0.7) {
        compute(0.02);
        for (double until = second + 0.04; second < until;)
            nap(usec);
    }
    printf("compute %f\nnap %f\n", first, second);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

KEEP static void take_lock(void)
{
    double start = wall_seconds();

    pthread_mutex_lock(&mutex);
    second += wall_seconds() - start;
}

static _Atomic long release_usec;

/* The thread that this wakes can preempt it. */
KEEP static void release_lock(void)
{
    double start = wall_seconds();

    pthread_mutex_unlock(&mutex);
    release_usec += (long)(1e6 * (wall_seconds() - start));
}

KEEP static void *contender(void *unused)
{
    for (int i = 0; i < 100; i++) {
        take_lock();
        compute(0.002);
        release_lock();
    }
    return NULL;
}

static void contention(char **arguments)
{
    pthread_t threads[4];

    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, contender, NULL);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    printf("compute %f\ntake_lock %f\nrelease_lock %f\n", first, second,
           (double)release_usec / 1e6);
}

KEEP static void branching(char **arguments)
{
    volatile unsigned hits = 0;

    while (cpu_seconds() < 0.6)
        for (volatile unsigned i = 0; i < 1000000; i++)
            if (i % 4 == 0) /* line: branch */
                hits++;
}

int main(int argc, char **argv)
{
    static const Mode modes[] = {
        MODE(callers),
        MODE(tail_call),
        MODE(inlining),
        MODE(sleeping),
        MODE(contention),
        MODE(branching),
        {},
    };
    int status = run_mode(modes, argv);

    NO_TAIL_CALL();
    return status;
}
