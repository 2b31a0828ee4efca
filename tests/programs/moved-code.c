/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Copies its own code to anonymous memory at the same address, as programs do that want huge pages
 * for it. It prints "ready", and works until its input ends. */
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

#define PAGE_BYTES_MAX 65536
#define MOVED KEEP __attribute__((section("moved_code")))

MOVED __attribute__((aligned(PAGE_BYTES_MAX))) static void work(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        continue;
}

int main(void)
{
    static char copy[PAGE_BYTES_MAX];
    size_t size = (size_t)getpagesize();
    char *code = (char *)work;
    double end = cpu_seconds() + 0.3;

    memcpy(copy, code, size);
    if (mmap(code, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
        code)
        return 1;
    memcpy(code, copy, size);
    __builtin___clear_cache(code, code + size);
    mprotect(code, size, PROT_READ | PROT_EXEC);

    puts("ready");
    fflush(stdout);
    while (cpu_seconds() < end || poll(&(struct pollfd){ .events = POLLIN }, 1, 0) == 0)
        work();
}
