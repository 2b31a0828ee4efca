/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* forks N: runs /bin/true so many times, and prints the microseconds of CPU time that each took. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static double usec_of(int who)
{
    struct rusage usage;

    getrusage(who, &usage);
    return 1e6 * (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

int main(int argc, char **argv)
{
    long n = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    double before = usec_of(RUSAGE_SELF) + usec_of(RUSAGE_CHILDREN);
    int status;

    if (n <= 0)
        errx(2, "usage: forks N");
    for (long i = 0; i < n; i++) {
        pid_t child = fork();

        if (child == 0) {
            execl("/bin/true", "true", NULL);
            _exit(1);
        }
        if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
            errx(1, "cannot run /bin/true");
    }
    printf("%.1f\n", (usec_of(RUSAGE_SELF) + usec_of(RUSAGE_CHILDREN) - before) / (double)n);
    return 0;
}
