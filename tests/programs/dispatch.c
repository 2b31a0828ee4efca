/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One interpreter, written in several ways. Only by_goto() has computed gotos. */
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

/* As a generated lexer does, this has a label for each case. */
__attribute__((noinline)) unsigned by_labels(const unsigned char *next, unsigned value)
{
#define GOTO(number, operation)                                                                    \
    case number:                                                                                   \
        goto label_##number;
#define LABEL(number, operation)                                                                   \
    label_##number : value = value operation;                                                      \
    goto again;
again:
    switch (*next++) {
        OPERATIONS(GOTO)
    default:
        return value;
    }
    OPERATIONS(LABEL)
}

/* Its returns share their targets, as the copies of a computed goto do. */
__attribute__((noinline)) unsigned recursive(const unsigned char *next, unsigned value, int depth)
{
#define RETURN(number, operation)                                                                  \
    case number:                                                                                   \
        return value operation;
    if (depth == 0)
        switch (*next) {
            OPERATIONS(RETURN)
        }
    if (depth > 0) {
        value += recursive(next + value % 7, value, depth - 1);
        value += recursive(next + value % 11, value, depth - 1);
        value += recursive(next + value % 13, value, depth - 1);
        value += recursive(next + value % 17, value, depth - 1);
    }
    return value;
}

int main(void)
{
    volatile unsigned value = 0;

    for (int i = 0; i < LENGTH; i++)
        code[i] = (unsigned char)(random() % END);
    code[LENGTH] = END;
    for (int i = 0; i < 10000; i++) {
        value = by_switch(code, by_goto(code, value));
        value = recursive(code, by_labels(code, value), 5);
    }
    return 0;
}
