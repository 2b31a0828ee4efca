/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Spends its time deep in the C library: in its main thread, in another, and in a signal handler.
 */
#include <pthread.h>
#include <signal.h>

#include "work.h"

#define SECONDS 0.2

static int compare(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

KEEP static void use_library(void)
{
    double end = cpu_seconds() + SECONDS;
    int numbers[500];
    char text[64];

    /* NOLINTBEGIN(bugprone-signal-handler): only raise() runs the handler */
    while (cpu_seconds() < end) {
        for (int i = 0; i < 500; i++)
            numbers[i] = snprintf(text, sizeof text, "%d %g", i, i / 7.0) * i % 101;
        qsort(numbers, 500, sizeof *numbers, compare);
    }
    /* NOLINTEND(bugprone-signal-handler) */
}

KEEP static void handler(int number)
{
    use_library();
    NO_TAIL_CALL();
}

KEEP static void *in_thread(void *unused)
{
    use_library();
    return NULL;
}

int main(void)
{
    pthread_t thread;

    use_library();
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    signal(SIGUSR1, handler);
    return raise(SIGUSR1);
}
