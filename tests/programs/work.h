/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Busy work that the compiler can neither inline nor turn into a tail call. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KEEP __attribute__((noinline, noipa))
#define NO_TAIL_CALL() __asm__ volatile("")

static inline double cpu_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Spends this much CPU time in the function that calls it. Returns how much it took. */
__attribute__((always_inline)) static inline double burn(double seconds)
{
    double start = cpu_seconds(), spent;

    do {
        for (volatile int i = 0; i < 200000; i++)
            continue;
    } while ((spent = cpu_seconds() - start) < seconds);
    return spent;
}

typedef struct Mode {
    const char *name;
    void (*run)(char **arguments);
} Mode;

#define MODE(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }

/* Runs the mode that the first argument names. MODES ends with an empty one. */
static inline int run_mode(const Mode *modes, char **argv)
{
    for (; modes->name && argv[1]; modes++)
        if (strcmp(modes->name, argv[1]) == 0) {
            modes->run(argv + 2);
            return 0;
        }
    fprintf(stderr, "unknown mode\n");
    return 2;
}
