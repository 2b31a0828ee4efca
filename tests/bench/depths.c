/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Three parts in the ratio 5 : 3 : 2. The last runs 200 frames deep, with 63 KiB of stack. */
#include "tests/programs/work.h"

#define UNIT 300000000L

__attribute__((always_inline)) static inline void work(long units)
{
    for (unsigned long i = 0, x = 1; i < units * UNIT; i++) {
        x = x * x + 1;
        __asm__ volatile("" : "+r"(x));
    }
}

KEEP static void half(void)
{
    work(5);
}

KEEP static void third(void)
{
    work(3);
}

KEEP static void descend(int depth)
{
    char padding[304];

    __asm__ volatile("" : : "r"(padding) : "memory");
    if (depth > 0)
        descend(depth - 1);
    else
        work(2);
    NO_TAIL_CALL();
}

int main(void)
{
    half();
    third();
    descend(200);
    return 0;
}
