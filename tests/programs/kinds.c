/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* See kinds.h. kinds-other.c is the program's second file. */
#include <stdlib.h>

#include "kinds.h"

typedef struct Pair {
    unsigned long value, unused;
} Pair;

void call_other_file(unsigned long value);

static inline void inlined(unsigned long value)
{
    if (value % 8 == 0) /* inlined */
        rare(value + 1);
    else
        usual(value + 1);
}

NOINLINE static void namesake(unsigned long value)
{
    if (value % 8 == 0) /* namesake */
        rare(value + 3);
    else
        usual(value + 3);
}

NOINLINE static void cloned(unsigned long value, int mode)
{
    if (value % 8 == 0) /* cloned */
        rare(value * mode);
    else
        usual(value / mode);
}

NOINLINE static void by_value(const Pair *pair)
{
    if (pair->value % 8 == 0) /* argument replaced */
        rare(pair->value + 4);
    else
        usual(pair->value + 4);
}

void split(unsigned long value, const unsigned long *wanted);
void split(unsigned long value, const unsigned long *wanted)
{
    if (!wanted || *wanted == 0)
        return;
    usual(*wanted);
    usual(value * 3);
    if (value % 8 == 0) /* split */
        rare(value + 5);
    else
        usual(value + 5);
    usual(value * 5);
    usual(value * 7);
    usual(value * 9);
}

NOINLINE static void with_cold_part(unsigned long value)
{
    if (value == ROUNDS * 2UL)
        abort();
    if (value % 8 == 0) /* cold part */
        rare(value + 6);
    else
        usual(value + 6);
}

NOINLINE void idle_twin(unsigned long value);
NOINLINE void idle_twin(unsigned long value)
{
    if (value % 8 == 0)
        rare(value + 7);
    else
        usual(value + 7);
}

NOINLINE void twin(unsigned long value);
NOINLINE void twin(unsigned long value)
{
    if (value % 8 == 0) /* folded */
        rare(value + 7);
    else
        usual(value + 7);
}

static void parallel(unsigned long n)
{
    usual(n);
#pragma omp parallel for num_threads(1)
    for (unsigned long i = 0; i < n; i++) {
        if (i % 8 == 0) /* parallel */
            rare(i + 8);
        else
            usual(i + 8);
    }
}

NOINLINE void never_runs(unsigned long value);
NOINLINE void never_runs(unsigned long value)
{
    usual(value * 11); /* never runs */
    usual(value * 13);
}

int main(int argc, char **argv)
{
    static unsigned long wanted[2];

    wanted[argc - 1] = 1;
    if (argc > 5) {
        idle_twin(sink);
        never_runs(sink);
    }
    for (unsigned long i = 0; i < ROUNDS; i++) {
        inlined(i);
        namesake(i);
        call_other_file(i);
        cloned(i, 3);
        cloned(i, 5);
        by_value(&(Pair){ i, sink });
        split(i, &wanted[0]);
        split(i, &wanted[1]);
        with_cold_part(i);
        twin(i);
    }
    parallel(ROUNDS * 2UL);
    return 0;
}
