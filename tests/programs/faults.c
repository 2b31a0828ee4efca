/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* faults PAGES SECONDS [wait]: touches that many fresh pages, burns that much CPU time, and prints
 * the faults and the CPU time that the kernel has charged it. With "wait" it prints them before the
 * work too, which starts at a line on stdin and is shared with a thread that was there already. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "work.h"

static size_t pages;
static pthread_barrier_t gate;

KEEP static void touch_pages(void)
{
    size_t size = pages * (size_t)getpagesize();
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise(memory, size, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < size; at += (size_t)getpagesize())
        memory[at] = 1;
    munmap(memory, size);
}

KEEP static void compute(double seconds)
{
    burn(seconds);
}

static void *helper(void *unused)
{
    pthread_barrier_wait(&gate);
    touch_pages();
    return NULL;
}

static void print_usage(void)
{
    struct rusage usage;
    struct timespec time;

    getrusage(RUSAGE_SELF, &usage);
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    printf("%ld %lld\n", usage.ru_minflt + usage.ru_majflt,
           time.tv_sec * 1000000000LL + time.tv_nsec);
}

int main(int argc, char **argv)
{
    pthread_t thread;

    pages = strtoul(argv[1], NULL, 10);
    if (argc > 3) {
        pthread_barrier_init(&gate, NULL, 2);
        pthread_create(&thread, NULL, helper, NULL);
        puts("ready");
        fflush(stdout);
        getchar();
        print_usage();
        pthread_barrier_wait(&gate);
        pthread_join(thread, NULL);
    } else {
        touch_pages();
    }
    compute(strtod(argv[2], NULL));
    print_usage();
    return 0;
}
