/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* phases ROUNDS: runs six equal loops, one after the other. */
#include "work.h"

#define PHASE(name)                                                                                \
    KEEP static void name(long rounds)                                                             \
    {                                                                                              \
        for (long i = 0; i < rounds; i++)                                                          \
            __asm__ volatile("imul %0, %0 # " #name : "+r"(state));                                \
    }

static long state;

PHASE(phase_a)
PHASE(phase_b)
PHASE(phase_c)
PHASE(phase_d)
PHASE(phase_e)
PHASE(phase_f)

int main(int argc, char **argv)
{
    long rounds = strtol(argv[argc - 1], NULL, 10);

    phase_a(rounds);
    phase_b(rounds);
    phase_c(rounds);
    phase_d(rounds);
    phase_e(rounds);
    phase_f(rounds);
    return 0;
}
