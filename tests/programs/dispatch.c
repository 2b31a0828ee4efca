/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One interpreter, written twice. */
#include <stdlib.h>

#define LENGTH 4096
#define OPERATIONS(X)                                                                              \
    X(0, +7) X(1, *3) X(2, ^0x55) X(3, -11) X(4, | 4) X(5, *5 + 1) X(6, ^0xf00) X(7, / 3)
#define END 8

static unsigned char code[LENGTH + 1];

__attribute__((noinline)) unsigned by_goto(const unsigned char *next, unsigned value)
{
#define ADDRESS(number, operation) &&label_##number,
    static void *const labels[] = { OPERATIONS(ADDRESS) && end };

    goto *labels[*next++];
#define HANDLER(number, operation)                                                                 \
    label_##number : value = value operation;                                                      \
    goto *labels[*next++];
    OPERATIONS(HANDLER)
end:
    return value;
}

__attribute__((noinline)) unsigned by_switch(const unsigned char *next, unsigned value)
{
#define CASE(number, operation)                                                                    \
    case number:                                                                                   \
        value = value operation;                                                                   \
        break;
    for (;;)
        switch (*next++) {
            OPERATIONS(CASE)
        default:
            return value;
        }
}

int main(void)
{
    volatile unsigned value = 0;

    for (int i = 0; i < LENGTH; i++)
        code[i] = (unsigned char)(random() % END);
    code[LENGTH] = END;
    for (int i = 0; i < 20000; i++)
        value = by_switch(code, by_goto(code, value));
    return 0;
}
