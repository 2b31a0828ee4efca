/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keeps a value in a register and in memory, and calls `never` if the two differ. It works for half
 * a second between two lines of input. */
#include <stdio.h>
#include <time.h>

static volatile unsigned long copy, sink;

__attribute__((noinline)) static void never(void)
{
    sink++;
}

int main(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
    for (unsigned long i = 1; i % 100000 != 0 || clock() < CLOCKS_PER_SEC / 2; i++) {
        copy = i;

        /* Most samples fall in this loop, whose branch can be followed from registers alone. */
#pragma GCC unroll 1
        for (int turn = 0; turn < 8; turn++)
            sink = i / (sink | 3);
        if (copy != i)
            never();
    }
    puts("done");
    fflush(stdout);
    getchar();
    return 0;
}
