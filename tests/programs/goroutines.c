/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The C part of goroutines.go, which works by itself and calls back. */
void calledBack(void);
void through_c(void);

__attribute__((noinline)) static void work_in_c(void)
{
    for (volatile int i = 0; i < 100000; i++)
        continue;
}

void through_c(void)
{
    work_in_c();
    calledBack();
    __asm__ volatile("");
}
