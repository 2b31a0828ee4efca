/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Answers each line of input with the seconds for which the CPUs have stalled, in all.
 *
 * A hypervisor can stop a CPU without reporting steal time, but a real-time thread on that CPU
 * wakes late all the same. Where real-time threads are refused, nothing is counted, since ordinary
 * load would look like a stall. */
#define _GNU_SOURCE
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define SLEEP_USEC 5000
#define SHORTEST_STALL_USEC 10000

static _Atomic uint64_t stalled_usec;
static pthread_barrier_t started;

static uint64_t now_usec(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

static void *watch(void *unused)
{
    const struct sched_param lowest = { .sched_priority = 1 };
    int refused = pthread_setschedparam(pthread_self(), SCHED_FIFO, &lowest);
    uint64_t last = now_usec();

    pthread_barrier_wait(&started);
    if (refused)
        return NULL;
    for (;;) {
        usleep(SLEEP_USEC);

        /* A stall may have begun at any time in the sleep, so the whole interval counts. */
        uint64_t interval = now_usec() - last;
        if (interval >= SHORTEST_STALL_USEC)
            stalled_usec += interval;
        last += interval;
    }
}

static void start_watcher(int cpu)
{
    pthread_attr_t attributes;
    pthread_t thread;
    cpu_set_t only;

    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof only, &only);
    if (pthread_create(&thread, &attributes, watch, NULL) != 0)
        errx(EXIT_FAILURE, "cannot start a thread on CPU %d", cpu);
    pthread_attr_destroy(&attributes);
}

int main(void)
{
    cpu_set_t allowed;
    char line[16];

    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        err(EXIT_FAILURE, "sched_getaffinity");
    pthread_barrier_init(&started, NULL, CPU_COUNT(&allowed) + 1);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed))
            start_watcher(cpu);
    pthread_barrier_wait(&started);

    while (fgets(line, sizeof line, stdin)) {
        printf("%f\n", (double)stalled_usec / 1e6);
        fflush(stdout);
    }
    return 0;
}
