/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Has a hot branch and a cold one, and inlined calls. The tests find lines by their comments. */
#include <stdio.h>
#include <stdlib.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) unsigned long mix(unsigned long value) /* mix */
{
    return value / (sink | 3) * 7 + sink % (value | 1); /* in mix */
}

__attribute__((noinline)) static void never_runs(unsigned long value)
{
    printf("%lu\n", value);
}

__attribute__((noinline)) static void step(unsigned long rounds) /* step */
{
    for (unsigned long i = 1; i < rounds; i++) {
        if (sink == 1)
            never_runs(i); /* cold */
        else
            sink = mix(i) * 2; /* hot */
    }
}

int run(int argc);
int run(int argc)
{
    for (int i = 0; i < 200000; i++)
        step(100UL * argc);
    return 0;
}

#ifndef LIBRARY
int main(int argc, char **argv)
{
    return run(argc);
}
#endif
