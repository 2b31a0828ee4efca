/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* many WHAT N: has that many processes, threads or mappings. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/programs/work.h"

static pthread_barrier_t barrier;

static void processes(char **arguments)
{
    for (long n = strtol(*arguments, NULL, 10); n > 0; n--) {
        pid_t pid;

        if (posix_spawn(&pid, "/bin/true", NULL, NULL, arguments, environ) != 0 || wait(NULL) < 0)
            err(1, "/bin/true");
    }
}

static void *work(void *unused)
{
    pthread_barrier_wait(&barrier);
    burn(0.005);
    pthread_barrier_wait(&barrier);
    return NULL;
}

static void threads(char **arguments)
{
    long n = strtol(*arguments, NULL, 10);
    pthread_t thread;

    pthread_barrier_init(&barrier, NULL, n);
    while (--n > 0)
        if (pthread_create(&thread, NULL, work, NULL) != 0)
            errx(1, "too many threads");
    work(NULL);
}

/* At scattered addresses. */
static void mappings(char **arguments)
{
    int fd = open("/bin/true", O_RDONLY);

    for (long n = strtol(*arguments, NULL, 10); n > 0; n--) {
        void *address = (void *)((1UL << 37) + ((unsigned long)n * 648047 % (1 << 20) << 16));

        if (mmap(address, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
            err(1, "mmap");
        if (n % 20 == 0)
            burn(0.001);
    }
}

int main(int argc, char **argv)
{
    static const Mode modes[] = { MODE(processes), MODE(threads), MODE(mappings), {} };

    return argc == 3 ? run_mode(modes, argv) : 2;
}
