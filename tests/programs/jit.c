/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* jit MODE: a JIT compiler that puts three functions at one address, one after another. It prints
 * the CPU time of each. */
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

#define SECONDS 0.2

/* Counts its argument down to zero, with a frame pointer. */
#ifdef __x86_64__
static const uint8_t countdown[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
                                     0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
#else
static const uint32_t countdown[] = { 0xa9bf7bfd, 0x910003fd, 0xf1000400,
                                      0x54ffffe1, 0xa8c17bfd, 0xd65f03c0 };
#endif

static char *code;
static FILE *file;

static void announce_in_map(const char *name)
{
    fprintf(file, "%lx %zx %s\n", (unsigned long)code, sizeof countdown, name);
    fflush(file);
}

/* The records stay in the buffer until the exit, so only their time stamps tell their times. */
static void announce_in_dump(const char *name)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    uint32_t head[] = { 0, 56 + strlen(name) + 1 + sizeof countdown };
    uint64_t body[] = { now.tv_sec * 1000000000UL + now.tv_nsec,
                        0,
                        (uint64_t)code,
                        (uint64_t)code,
                        sizeof countdown,
                        0 };
    fwrite(head, sizeof head, 1, file);
    fwrite(body, sizeof body, 1, file);
    fwrite(name, strlen(name) + 1, 1, file);
    fwrite(countdown, sizeof countdown, 1, file);
}

KEEP static void run(const char *name)
{
    double start = cpu_seconds();

    while (cpu_seconds() < start + SECONDS)
        ((void (*)(long))code)(500000);
    printf("%s %f\n", name, cpu_seconds() - start);
}

static void run_three(void (*announce)(const char *name))
{
    const char *names[] = { "first", "second", "third" };

    for (int i = 0; i < 3; i++) {
        announce(names[i]);
        run(names[i]);
    }
}

static void open_file(const char *format)
{
    char path[64];

    snprintf(path, sizeof path, format, getpid());
    file = fopen(path, "w+");
}

static void map(char **arguments)
{
    open_file("/tmp/perf-%d.map");
    run_three(announce_in_map);
}

static void map_at_exit(char **arguments)
{
    run("only");
    open_file("/tmp/perf-%d.map");
    announce_in_map("only");
}

static void no_map(char **arguments)
{
    run("only");
}

static void dump(char **arguments)
{
    uint32_t header[10] = { 0x4a695444, 1, sizeof header };

    open_file("jit-%d.dump");
    fwrite(header, sizeof header, 1, file);
    if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED)
        abort();
    run_three(announce_in_dump);
    fflush(file);
}

int main(int argc, char **argv)
{
    code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, countdown, sizeof countdown);
    __builtin___clear_cache(code, code + sizeof countdown);
    return run_mode((Mode[]){ MODE(map), MODE(map_at_exit), MODE(no_map), MODE(dump), {} }, argv);
}
