/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The unwinder on this program's own stack, with the tables of its real binaries. */
#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <ucontext.h>

#include "common/base/io.h"
#include "common/unwind/unwind.h"
#include "tests/unit/unit.h"

/* What the signal handler below saw of this program's own stack. */
static struct {
    Registers registers;
    StackCopy copy;
    uint8_t bytes[256 * KIB];
    void *callers[128];
    int n_callers;
} own;

/* The stack has red zones that a sanitizer would not let memcpy read. */
__attribute__((no_sanitize("address"))) static void copy_own_stack(uint64_t sp)
{
    extern void *stack_end __asm__("__libc_stack_end");
    size_t size = MIN((uint64_t)stack_end - sp, sizeof own.bytes);

    for (size_t i = 0; i < size; i++)
        own.bytes[i] = ((const volatile uint8_t *)sp)[i];
    own.copy = (StackCopy){ sp, own.bytes, .size = size };
}

__attribute__((noinline)) static void capture(int number)
{
    ucontext_t context;

    getcontext(&context);
#ifdef __x86_64__
    const int from_dwarf[] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                               REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                               REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP };
    for (unsigned i = 0; i < ELEMENTSOF(from_dwarf); i++)
        register_set(&own.registers, i, (uint64_t)context.uc_mcontext.gregs[from_dwarf[i]]);
#else
    for (unsigned i = 0; i < ELEMENTSOF(context.uc_mcontext.regs); i++)
        register_set(&own.registers, i, context.uc_mcontext.regs[i]);
    register_set(&own.registers, ARCHITECTURE_NATIVE->sp, context.uc_mcontext.sp);
    register_set(&own.registers, ARCHITECTURE_NATIVE->pc,
                 context.uc_mcontext.regs[ARCHITECTURE_NATIVE->link]);
#endif
    own.registers.pc = own.registers.values[ARCHITECTURE_NATIVE->pc];
    copy_own_stack(own.registers.values[ARCHITECTURE_NATIVE->sp]);
    own.n_callers = backtrace(own.callers, ELEMENTSOF(own.callers));
}

static int compare_and_signal(const void *left, const void *right)
{
    raise(SIGUSR1);
    return 0;
}

static int map_own_object(struct dl_phdr_info *object, size_t size, void *userdata)
{
    const char *path = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe";
    MappedFile *file = mapped_file_new(*path == '/' ? FILE_ON_DISK : FILE_VDSO, path,
                                       &(FileIdentity){}, open(path, O_RDONLY | O_CLOEXEC));

    mapped_file_load(file);
    for (const Elf64_Phdr *load = object->dlpi_phdr; load < object->dlpi_phdr + object->dlpi_phnum;
         load++) {
        uint64_t start = object->dlpi_addr + load->p_vaddr;

        if (load->p_type == PT_LOAD && (load->p_flags & PF_X))
            space_map(userdata, &(Mapping){ start, start + load->p_memsz, load->p_offset, file });
    }
    mapped_file_unref(file);
    return 0;
}

/* backtrace() uses the compiler's unwinder. The stack passes a signal frame and the C library. */
static void this_programs_own_stack_is_the_one_that_backtrace_finds(void **state)
{
    static UserStack stack;
    AddressSpace *space = NULL;
    int numbers[2] = {};

    backtrace(own.callers, 1); /* it loads a library, which a handler should not */
    sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = capture }, NULL);
    qsort(numbers, ELEMENTSOF(numbers), sizeof *numbers, compare_and_signal);
    signal(SIGUSR1, SIG_DFL);

    dl_iterate_phdr(map_own_object, &space);
    unwind_stack(&(SampledThread){ ARCHITECTURE_NATIVE, space, &own.registers, .copy = &own.copy },
                 &stack);
    assert_true(stack.complete);
    assert_in_range(stack.n, 8, own.n_callers);

    /* A sanitizer adds a frame of its own to the inner end of a backtrace. */
    size_t added = (size_t)own.n_callers - stack.n;
    assert_in_range(added, 0, 1);
    for (size_t i = 1; i < stack.n; i++)
        assert_in_range((uint64_t)own.callers[added + i] - stack.frames[i].address, 0, 1);
    space_unref(space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(this_programs_own_stack_is_the_one_that_backtrace_finds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
