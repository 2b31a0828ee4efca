/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Forks, execs, starts threads and loads code in unusual ways. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

KEEP static void *work(void *unused)
{
    burn(0.2);
    return NULL;
}

static void in_forked_child(char **arguments)
{
    if (fork() == 0)
        _exit(work(NULL) != NULL);
    wait(NULL);
}

/* The parent is gone before the child does anything. */
static void in_orphan(char **arguments)
{
    int ends[2];
    char byte;

    if (pipe(ends) < 0 || fork() == 0) {
        if (fork() == 0 && setsid() > 0 && usleep(20000) == 0)
            work(NULL);
        _exit(0);
    }
    close(ends[1]);
    exit((int)read(ends[0], &byte, 1));
}

static int start_clone(void *unused)
{
    return work(NULL) != NULL;
}

static void in_shared_memory_child(char **arguments)
{
    static _Alignas(16) char stack[1 << 16];

    waitpid(clone(start_clone, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL), NULL, 0);
}

static void after_first_thread(char **arguments)
{
    pthread_t thread;

    pthread_create(&thread, NULL, work, NULL);
    pthread_exit(NULL);
}

static void after_failed_exec(char **arguments)
{
    execl("/nonexistent", "nonexistent", NULL);
    work(NULL);
}

static void after_spawn(char **arguments)
{
    if (system("true") == 0)
        work(NULL);
}

KEEP static void *brief(void *unused)
{
    burn(0.002);
    return NULL;
}

static void in_brief_threads(char **arguments)
{
    for (int i = 0; i < 100; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, brief, NULL);
        pthread_join(thread, NULL);
    }
}

static void *call_exec(void *arguments)
{
    execv(*(char **)arguments, arguments);
    abort();
}

static void exec_from_thread(char **arguments)
{
    pthread_t thread;

    pthread_create(&thread, NULL, call_exec, arguments);
    pause();
}

static void exec_from_memory(char **arguments)
{
    int fd = memfd_create("image", MFD_CLOEXEC);

    sendfile(fd, open(arguments[0], O_RDONLY), NULL, 1 << 24);
    fexecve(fd, arguments, environ);
    abort();
}

/* LIBRARY FUNCTION...: each is unloaded before the next, which then takes its address. */
static void reload(char **arguments)
{
    for (; *arguments; arguments += 2) {
        void *library = dlopen(arguments[0], RTLD_NOW);
        ((double (*)(double))dlsym(library, arguments[1]))(0.2);
        dlclose(library);
    }
}

static void *work_when_told(void *barrier)
{
    pthread_barrier_wait(barrier);
    return work(NULL);
}

/* Has a child and three threads before it says "ready". They work once stdin ends. */
static void wait_for_input(char **arguments)
{
    pthread_barrier_t barrier;
    pthread_t threads[4];

    if (fork() == 0)
        _exit(getchar() == EOF && work(NULL));

    pthread_barrier_init(&barrier, NULL, 5);
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, work_when_told, &barrier);
    puts("ready");
    fflush(stdout);

    getchar();
    pthread_create(&threads[3], NULL, work_when_told, &barrier);
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    wait(NULL);
}

KEEP static void first_job(void)
{
    burn(0.1);
}

KEEP static void second_job(void)
{
    burn(0.1);
}

static void rename_for_jobs(char **arguments)
{
    pthread_setname_np(pthread_self(), "job-1");
    first_job();
    pthread_setname_np(pthread_self(), "job-2");
    second_job();
    pthread_setname_np(pthread_self(), "idle");
}

int main(int argc, char **argv)
{
    static const Mode modes[] = {
        MODE(in_forked_child),
        MODE(in_orphan),
        MODE(in_shared_memory_child),
        MODE(after_first_thread),
        MODE(after_failed_exec),
        MODE(after_spawn),
        MODE(in_brief_threads),
        MODE(exec_from_thread),
        MODE(exec_from_memory),
        MODE(reload),
        MODE(wait_for_input),
        MODE(rename_for_jobs),
        {},
    };
    int status = run_mode(modes, argv);

    NO_TAIL_CALL();
    return status;
}
