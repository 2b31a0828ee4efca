/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* allocations MODE [ARGUMENT]: makes known calls of malloc and its relatives, and no others. */
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

#define MIB (1 << 20)
#define N_HELD 20000

static void *volatile sink;

KEEP static void *allocate(size_t size)
{
    void *block = malloc(size);

    NO_TAIL_CALL();
    return block;
}

KEEP static void temporary(long n)
{
    for (long i = 0; i < n; i++)
        free(allocate(100));
}

KEEP static void held(void)
{
    static void *blocks[N_HELD];

    for (int i = 0; i < N_HELD; i++)
        blocks[i] = allocate(500);
    for (int i = 0; i < N_HELD; i++)
        free(blocks[i]);
}

KEEP static void small_leaks(void)
{
    for (int i = 0; i < 20000; i++)
        sink = allocate(200);
}

KEEP static void large_leaks(void)
{
    for (int i = 0; i < 3; i++)
        sink = allocate(MIB);
}

static void nothing(char **arguments)
{
}

static void mixture(char **arguments)
{
    large_leaks();
    held();
    temporary(200000);
    small_leaks();
}

/* Each size is a power of two, so that a sum shows which blocks are in it. */
KEEP static void every_function(char **arguments)
{
    void *block = NULL;

    sink = malloc(1);
    sink = calloc(2, 1);
    sink = realloc(allocate(4), 8);
    sink = reallocarray(NULL, 4, 4);
    sink = memalign(64, 32);
    sink = aligned_alloc(64, 64);
    sink = valloc(128);
    sink = strndup(memset(alloca(255), 'x', 255), 255);
    if (posix_memalign(&block, 64, 512) == 0)
        free(block);
    sink = allocate((size_t)-1 / 2);
}

static void *worker(void *unused)
{
    temporary(2000);
    return NULL;
}

static void *idler(void *unused)
{
    return NULL;
}

/* With an argument, the threads allocate nothing themselves. */
static void threads(char **arguments)
{
    pthread_t ids[200];

    for (int i = 0; i < 200; i++)
        pthread_create(&ids[i], NULL, arguments[0] ? idler : worker, NULL);
    for (int i = 0; i < 200; i++)
        pthread_join(ids[i], NULL);
}

KEEP static void in_child(void *inherited)
{
    free(inherited);
    sink = allocate(7000);
    NO_TAIL_CALL();
}

static void forking(char **arguments)
{
    void *block = allocate(5000);

    if (fork() == 0) {
        in_child(block);
        _exit(0);
    }
    wait(NULL);
}

/* The blocks that an exec discards are no leaks. */
static void executing(char **arguments)
{
    large_leaks();
    execvp(arguments[0], arguments);
}

static void crashing(char **arguments)
{
    large_leaks();
    raise(SIGKILL);
}

/* Allocates far more than it ever holds: 1 MiB at a time, beside 2,000,000 bytes that it renews. */
static void churning(char **arguments)
{
    static void *volatile blocks[N_HELD];

    for (int i = 0; i < 100 * N_HELD; i++) {
        free(blocks[i % N_HELD]);
        blocks[i % N_HELD] = allocate(100);
        if (i % 200 == 0)
            free(allocate(MIB));
    }
}

static void hiding(char **arguments)
{
    void *block = allocate(MIB);

    prctl(PR_SET_DUMPABLE, 0);
    free(block);
}

static void not_resizing(char **arguments)
{
    sink = realloc(allocate(MIB), (size_t)-1 / 2);
}

/* leaving FUNCTION */
static void leaving(char **arguments)
{
    temporary(7000);
    if (strcmp(arguments[0], "quick_exit") == 0)
        quick_exit(3);
    if (strcmp(arguments[0], "_Exit") == 0)
        _Exit(3);
    _exit(3);
}

static void *racer(void *unused)
{
    return sink = NULL;
}

/* ThreadSanitizer makes its exit status 66. */
static void racing(char **arguments)
{
    pthread_t thread;

    pthread_create(&thread, NULL, racer, NULL);
    usleep(50000);
    racer(NULL);
    pthread_join(thread, NULL);
    _exit(0);
}

int main(int argc, char **argv)
{
    return run_mode((Mode[]){ MODE(nothing),
                              MODE(mixture),
                              MODE(every_function),
                              MODE(threads),
                              MODE(forking),
                              MODE(executing),
                              MODE(crashing),
                              MODE(churning),
                              MODE(hiding),
                              MODE(not_resizing),
                              MODE(leaving),
                              MODE(racing),
                              {} },
                    argv);
}
