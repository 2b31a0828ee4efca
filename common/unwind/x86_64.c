/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <elf.h>

#include "common/unwind/arch.h"

/* DWARF's order. */
enum {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    RIP
};

/* DWARF's order in 32-bit mode. */
enum {
    EAX,
    ECX,
    EDX,
    EBX,
    ESP,
    EBP,
    ESI,
    EDI,
    EIP
};

/* sample_regs_user without the flags and segment registers, bits 9 to 15. */
#define PERF_MASK 0xff01ff
/* In the kernel's ucontext: past the flags, the link and the signal stack. */
#define UCONTEXT_REGISTERS_OFFSET 40

#define OPCODE_CALL 0xe8
#define CALL_BYTES 5
#define OPCODE_INDIRECT 0xff
#define PREFIX_REX_B 0x41 /* turns a move to EAX into one to R8D */

/* Matches "mov $15, %rax; syscall", with either size of the move. */
static size_t sigreturn_size(Cursor code, uint8_t byte_before)
{
    static const uint8_t wide[] = { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 };
    static const uint8_t narrow[] = { 0xb8, 15, 0, 0, 0, 0x0f, 0x05 };

    _Static_assert(sizeof wide <= SIGRETURN_BYTES_MAX, "a trampoline would be missed");
    if (code.left >= sizeof wide && memcmp(code.at, wide, sizeof wide) == 0)
        return sizeof wide;
    if (code.left >= sizeof narrow && memcmp(code.at, narrow, sizeof narrow) == 0 &&
        byte_before != PREFIX_REX_B)
        return sizeof narrow;
    return 0;
}

/* The syscall instruction leaves its return address in RCX. RAX tells nothing, as the kernel
 * overwrites the call's number there. */
static bool may_be_in_sigreturn(const Registers *registers)
{
    return registers->values[RCX] == registers->pc;
}

static bool step_signal_frame(const StackCopy *stack, Registers *registers)
{
    static const uint8_t order[] = { R8,  R9,  R10, R11, R12, R13, R14, R15, RDI,
                                     RSI, RBP, RBX, RDX, RAX, RCX, RSP, RIP };
    uint64_t saved = registers->values[RSP] + UCONTEXT_REGISTERS_OFFSET;

    for (size_t i = 0; i < ELEMENTSOF(order); i++) {
        uint64_t value;
        if (!stack_read(stack, saved + i * sizeof value, &value))
            return false;
        register_set(registers, order[i], value);
    }
    registers->pc = registers->values[RIP];
    return true;
}

/* Returns the size of the indirect call that starts with these bytes, or zero if they are none. */
static size_t indirect_call_size(uint8_t opcode, uint8_t modrm, uint8_t sib)
{
    unsigned mode = modrm >> 6, operation = modrm >> 3 & 7, operand = modrm & 7;
    bool has_sib = mode != 3 && operand == 4;
    bool lacks_base = mode == 0 && (has_sib ? sib & 7 : operand) == 5;
    size_t displacement = mode == 2 || lacks_base ? 4 : mode == 1;

    return opcode == OPCODE_INDIRECT && operation == 2 ? 2 + has_sib + displacement : 0;
}

static bool ends_with_call(const uint8_t *code)
{
    const uint8_t *end = code + CALL_BYTES_MAX;

    for (size_t size = 2; size <= CALL_BYTES_MAX; size++) {
        const uint8_t *start = end - size;

        if (indirect_call_size(start[0], start[1], size > 2 ? start[2] : 0) == size)
            return true;
    }
    return end[-CALL_BYTES] == OPCODE_CALL;
}

const Architecture architecture_i386 = {
    .machine = EM_386,
    .perf_mask = PERF_MASK,
    .from_perf = { EAX, EBX, ECX, EDX, ESI, EDI, EBP, ESP, EIP, NO_REGISTER, NO_REGISTER,
                   NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER, NO_REGISTER },
    .pc = EIP,
    .sp = ESP,
    .fp = EBP,
    .link = NO_REGISTER,
    .preserved = 1 << EBX | 1 << EBP | 1 << ESI | 1 << EDI,
    .ends_with_call = ends_with_call,
};

const Architecture architecture_x86_64 = {
    .machine = EM_X86_64,
    .perf_mask = PERF_MASK,
    .from_perf = { RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP, R8, R9, R10, R11, R12, R13, R14,
                   R15 },
    .perf_flags = 1 << 9,
    .pc = RIP,
    .sp = RSP,
    .fp = RBP,
    .link = NO_REGISTER,
    .preserved = 1 << RBX | 1 << RBP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15,
    .compat = &architecture_i386,
    .sigreturn_size = sigreturn_size,
    .may_be_in_sigreturn = may_be_in_sigreturn,
    .step_signal_frame = step_signal_frame,
    .ends_with_call = ends_with_call,
};
