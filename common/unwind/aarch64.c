/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <elf.h>

#include "common/unwind/arch.h"

/* DWARF, perf and struct sigcontext agree: x0 to x30, then these two. */
enum {
    FP = 29,
    LR = 30,
    SP = 31,
    PC = 32
};

#define SYSCALL_REGISTER 8
#define NR_RT_SIGRETURN 139

/* In the kernel's rt_sigframe: past the siginfo, the head of the ucontext and the fault address. */
#define SIGFRAME_REGISTERS_OFFSET (128 + 176 + 8)

static bool step_signal_frame(const StackCopy *stack, Registers *registers)
{
    uint64_t saved = registers->values[SP] + SIGFRAME_REGISTERS_OFFSET;

    for (unsigned number = 0; number <= PC; number++) {
        uint64_t value;
        if (!stack_read(stack, saved + number * sizeof value, &value))
            return false;
        register_set(registers, number, value);
    }
    registers->pc = registers->values[PC];
    return true;
}

/* Matches "mov x8, #139; svc #0". */
static size_t sigreturn_size(Cursor code, uint8_t byte_before)
{
    return cursor_u64(&code) == UINT64_C(0xd4000001d2801168) ? sizeof(uint64_t) : 0;
}

static bool may_be_in_sigreturn(const Registers *registers)
{
    return registers->values[SYSCALL_REGISTER] == NR_RT_SIGRETURN;
}

static bool ends_with_call(const uint8_t *code)
{
    Cursor last = cursor_make(code + CALL_BYTES_MAX - sizeof(uint32_t), sizeof(uint32_t));
    FrameInstruction instruction = {};

    return decode_aarch64(last, &instruction) && instruction.flow == CONTROL_CALL;
}

const Architecture architecture_aarch64 = {
    .machine = EM_AARCH64,
    .perf_mask = (UINT64_C(1) << 33) - 1,
    .from_perf = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                   17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, FP, LR, SP, PC },
    .pc = PC,
    .sp = SP,
    .fp = FP,
    .link = LR,
    .preserved = ((UINT64_C(1) << 11) - 1) << 19, /* x19 to x29 */
    .signs_return_addresses = true,
    .sigreturn_size = sigreturn_size,
    .may_be_in_sigreturn = may_be_in_sigreturn,
    .step_signal_frame = step_signal_frame,
    .ends_with_call = ends_with_call,
    .decode = decode_aarch64,
};
