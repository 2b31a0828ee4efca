/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Spends its time in places where unwinders give up. Each mode's function is on every stack. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "work.h"

#define SECONDS 0.3

/* Counts its argument down. It has no CFI, and moves the stack pointer. */
void bare_assembly(long n);
extern const char bare_assembly_end[];
#ifdef __x86_64__
__asm__(".text\n.globl bare_assembly, bare_assembly_end\nbare_assembly:\n"
        "push %rbx\npush %rbp\nmov %rdi, %rbp\n1: dec %rbp\njnz 1b\npop %rbp\npop %rbx\nret\n"
        "bare_assembly_end:\n");
#else
__asm__(".text\n.balign 4\n.globl bare_assembly, bare_assembly_end\nbare_assembly:\n"
        "sub sp, sp, #16\n1: subs x0, x0, #1\nb.ne 1b\nadd sp, sp, #16\nret\n"
        "bare_assembly_end:\n");
#endif

KEEP static int compare(const void *a, const void *b)
{
    burn(SECONDS);
    return 0;
}

KEEP static void callback(char **arguments)
{
    int numbers[2] = {};

    qsort(numbers, 2, sizeof(int), compare);
    NO_TAIL_CALL();
}

static volatile sig_atomic_t handled;

KEEP static void handler(int number)
{
    burn(SECONDS);
    handled = 1;
}

KEEP static void interrupted(char **arguments)
{
    signal(SIGALRM, handler);
    ualarm(2000, 0);
    while (!handled)
        continue;
}

KEEP static void vdso(char **arguments)
{
    struct timespec now;

    while (cpu_seconds() < SECONDS)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

/* The function does so little that its stub gets samples, on some CPUs only a few. */
KEEP static void plt(char **arguments)
{
    extern int call_abs(int) __asm__("abs");

    while (cpu_seconds() < 4 * SECONDS)
        for (int i = 0; i < 100000; i++)
            call_abs(i);
}

KEEP static void ifunc(char **arguments)
{
    extern size_t call_strlen(const char *) __asm__("strlen");

    while (cpu_seconds() < SECONDS)
        for (int i = 0; i < 100000; i++)
            call_strlen("");
}

KEEP static void assembly(char **arguments)
{
    while (cpu_seconds() < SECONDS)
        bare_assembly(1000000);
}

KEEP static void generated(char **arguments)
{
    const char *start = (const char *)bare_assembly;
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    memcpy(code, start, bare_assembly_end - start);
    __builtin___clear_cache(code, code + 4096);
    while (cpu_seconds() < SECONDS)
        ((void (*)(long))code)(1000000);
}

KEEP static void descend(int depth)
{
    volatile char frame[400];

    for (size_t i = 0; i < sizeof frame; i++)
        frame[i] = 0;
    if (depth > 0)
        descend(depth - 1);
    else
        burn(SECONDS);
    frame[0]++;
}

/* About 56 KiB of stack, and then as long near the top. */
KEEP static void deep(char **arguments)
{
    descend(135);
    burn(SECONDS);
}

/* About 56 KiB of stack throughout, and half of the time in descend(). */
KEEP static void always_deep(char **arguments)
{
    volatile char frame[56 << 10];

    for (size_t i = 0; i < sizeof frame; i++)
        frame[i] = 0;
    descend(0);
    burn(SECONDS);
    frame[0]++;
}

/* Leaves most of its frame untouched, so those pages are absent. */
KEEP static void *with_large_frame(void *kib)
{
    volatile char *frame = alloca((size_t)kib << 10);

    frame[0] = 0;
    descend(10);
    frame[0]++;
    return NULL;
}

/* KIB: works under so much stack. */
KEEP static void large(char **arguments)
{
    with_large_frame((void *)strtoul(arguments[0], NULL, 10));
    NO_TAIL_CALL();
}

static void large_in_thread(char **arguments)
{
    pthread_t thread;

    pthread_create(&thread, NULL, with_large_frame, (void *)strtoul(arguments[0], NULL, 10));
    pthread_join(thread, NULL);
}

KEEP static void in_fiber(void)
{
    descend(50);
    NO_TAIL_CALL();
}

/* Works on a stack whose top the kernel does not know. */
static void fiber(char **arguments)
{
    static char stack[1 << 20];
    static ucontext_t outer, inner;

    getcontext(&inner);
    inner.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
    inner.uc_link = &outer;
    makecontext(&inner, in_fiber, 0);
    swapcontext(&outer, &inner);
}

KEEP static void descend_lightly(int depth)
{
    if (depth > 0)
        descend_lightly(depth - 1);
    else
        compare(NULL, NULL);
    NO_TAIL_CALL();
}

KEEP static void many_frames(char **arguments)
{
    descend_lightly(1200);
    NO_TAIL_CALL();
}

static void turn_right(int depth);

KEEP static void turn_left(int depth)
{
    if (depth == 0)
        burn(0.0005);
    else
        (random() % 2 ? turn_left : turn_right)(depth - 1);
    NO_TAIL_CALL();
}

KEEP static void turn_right(int depth)
{
    turn_left(depth);
    NO_TAIL_CALL();
}

/* No two samples have the same stack, and each has about 900 frames. */
KEEP static void maze(char **arguments)
{
    while (cpu_seconds() < 2.5)
        turn_left(600);
}

int main(int argc, char **argv)
{
    static const Mode modes[] = {
        MODE(callback), MODE(interrupted), MODE(vdso),  MODE(plt),
        MODE(assembly), MODE(generated),   MODE(deep),  MODE(many_frames),
        MODE(maze),     MODE(ifunc),       MODE(large), MODE(large_in_thread),
        MODE(fiber),    MODE(always_deep), {},
    };
    int status = run_mode(modes, argv);

    NO_TAIL_CALL();
    return status;
}
