/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Spends its time entering and leaving a signal handler. */
#include <signal.h>

#include "work.h"

#define SECONDS 0.6

static void handler(int number)
{
}

KEEP static void raise_signals(void)
{
    while (cpu_seconds() < SECONDS)
        for (int i = 0; i < 100; i++)
            raise(SIGUSR1);
}

int main(void)
{
    signal(SIGUSR1, handler);
    raise_signals();
    return 0;
}
