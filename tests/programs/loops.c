/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Loops that GCC 12 may vectorize with a condition inside, and loops that it cannot. */
#include <stdio.h>

int from[512], to[512];

__attribute__((noinline)) static int clamp(int value)
{
    return value > 9 ? 9 - value : value * 3;
}

int risky_selection(int n)
{
    int sum = 0;

    for (int i = 0; i < n; i++)
        if (from[i] & 98)
            sum += 5;
    return sum;
}

void risky_stores_on_both_sides(int n)
{
    for (int i = 0; i < n; i++)
        if (from[i] > 3 || i < 50)
            to[i] = from[i] * 7;
        else
            to[i] = 15;
}

void risky_call_that_can_be_inlined(int n)
{
    for (int i = 0; i < n; i++)
        to[i] = clamp(from[i]);
}

int safe_without_a_condition(int n)
{
    int sum = 0;

    for (int i = 0; i < n; i++)
        sum += from[i];
    return sum;
}

int safe_exit_on_data(int n)
{
    int sum = 0;

    for (int i = 0; i < n && from[i] != 7; i++)
        if (to[i] & 98)
            sum += 5;
    return sum;
}

void safe_call(int n)
{
    for (int i = 0; i < n; i++)
        putchar(from[i] > 3 ? 'a' : 'z');
}

int safe_division(int n)
{
    int sum = 0;

    for (int i = 0; i < n; i++)
        sum += (from[i] > 3 ? 100 : 7) / to[i];
    return sum;
}

void risky_store_beside_a_division(int n)
{
    for (int i = 0; i < n; i++) {
        to[i] = from[i] > 3 ? from[i] * 7 : 7;
        from[i + 1] = 1000 / (from[i] | 1);
    }
}

/* With a target attribute for AVX2 it would have the same code. */
void risky_store_on_one_side(int n)
{
    for (int i = 0; i < n; i++)
        if (from[i] > 3)
            to[i] = 15;
}

static inline __attribute__((always_inline)) void select_all(int n)
{
    for (int i = 0; i < n; i++)
        to[i] = from[i] > 3 ? from[i] * 7 : 7;
}

void risky_caller_of_an_inline_function(int n)
{
    select_all(n);
    putchar(n);
}

#ifdef __x86_64__
void safe_member_on_one_side(int (*rows)[6], int n)
{
    for (int i = 0; i < n; i++)
        if (rows[i][0] == 15)
            rows[i][1] = 0;
}
#endif

int main(void)
{
    return 0;
}
