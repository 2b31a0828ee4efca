/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* secret [COMMAND...]: installed setuid by the tests. Says when it has started, works, and then
 * runs the command as the real user. */
#define _GNU_SOURCE
#include <sched.h>
#include <unistd.h>

#include "work.h"

KEEP static void secret_work(double seconds)
{
    burn(seconds);
}

int main(int argc, char **argv)
{
    cpu_set_t first = {};

    CPU_SET(0, &first);
    if (getenv("THEN_CPU_0"))
        sched_setaffinity(0, sizeof first, &first);

    puts("started");
    fflush(stdout);
    if (getenv("THEN_WAIT"))
        getchar();
    secret_work(getenv("THEN_CPU_0") ? 1.5 : 0.5);
    return argc > 1 && (setreuid(getuid(), getuid()) < 0 || execvp(argv[1], argv + 1) < 0);
}
