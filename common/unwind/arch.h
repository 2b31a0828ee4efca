/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the unwinder needs to know about a processor. Support for x86-64, its 32-bit mode and
 * aarch64 is always compiled in. */
#pragma once

#include "common/base/cursor.h"
#include "common/unwind/instruction.h"

#define N_REGISTERS 33

/* A thread's registers, indexed by DWARF number. */
typedef struct Registers {
    uint64_t values[N_REGISTERS];
    uint64_t known; /* a bit for each register whose value is known */
    uint64_t pc;
} Registers;

/* A copy of a stack, from the sampled stack pointer or its red zone upwards. */
typedef struct StackCopy {
    uint64_t address;
    const uint8_t *data;
    size_t size;
    bool is_whole;                 /* it reaches the top of its stack */
    bool is_32_bit;                /* its words have four bytes */
    const struct StackCopy *other; /* a second stack that the thread's frames are on, or NULL */
} StackCopy;

static inline bool stack_holds(const StackCopy *stack, uint64_t address)
{
    return address - stack->address < stack->size;
}

static inline size_t stack_word_bytes(const StackCopy *stack)
{
    return stack->is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t);
}

static inline bool stack_read(const StackCopy *stack, uint64_t address, uint64_t *ret)
{
    if (stack->other && stack_holds(stack->other, address))
        stack = stack->other;

    Cursor word = cursor_at(cursor_make(stack->data, stack->size), address - stack->address);
    uint64_t value = stack->is_32_bit ? cursor_u32(&word) : cursor_u64(&word);
    if (!word.failed)
        *ret = value;
    return !word.failed;
}

static inline bool register_get(const Registers *registers, uint64_t number, uint64_t *ret)
{
    if (number >= N_REGISTERS || !(registers->known >> number & 1))
        return false;
    *ret = registers->values[number];
    return true;
}

static inline void register_set(Registers *registers, unsigned number, uint64_t value)
{
    if (number < N_REGISTERS) {
        registers->values[number] = value;
        registers->known |= UINT64_C(1) << number;
    }
}

#define NO_REGISTER UINT8_MAX

typedef struct Architecture {
    uint16_t machine; /* EM_* */

    /* sample_regs_user, and the DWARF number of each register in the order that they arrive. */
    uint64_t perf_mask;
    uint8_t from_perf[N_REGISTERS];
    uint64_t
        perf_flags; /* the condition flags, if perf_mask lacks them and an emulator needs them */

    uint8_t pc, sp, fp;
    uint8_t link; /* NO_REGISTER where a call pushes its return address */
    uint64_t preserved;
    bool signs_return_addresses; /* pointer authentication puts a code in their high bits */

    /* The mode in which the processor runs 32-bit programs, or NULL if they are not unwound. */
    const struct Architecture *compat;

    /* The next three are NULL if signal trampolines are not recognized. */

    /* Returns the size of the signal trampoline that CODE starts with, or zero. */
    size_t (*sigreturn_size)(Cursor code, uint8_t byte_before);
    /* Returns false if REGISTERS cannot be those with which a thread has called rt_sigreturn. */
    bool (*may_be_in_sigreturn)(const Registers *registers);
    /* Steps over the kernel's signal frame, without CFI. */
    bool (*step_signal_frame)(const StackCopy *stack, Registers *registers);

    /* Whether CODE, which has CALL_BYTES_MAX bytes, ends with a call instruction. */
    bool (*ends_with_call)(const uint8_t *code);

    /* NULL if frames cannot be worked out from instructions. x86-64's decoder needs a library, so
     * only the recorder has it. */
    InstructionDecoder *decode;
} Architecture;

#define CALL_BYTES_MAX 7
#define SIGRETURN_BYTES_MAX 9 /* the size of the longest signal trampoline */

extern const Architecture architecture_x86_64, architecture_i386, architecture_aarch64;

#if defined(__x86_64__)
#define ARCHITECTURE_NATIVE (&architecture_x86_64)
#elif defined(__aarch64__)
#define ARCHITECTURE_NATIVE (&architecture_aarch64)
#else
#error "profd supports x86-64 and aarch64"
#endif

/* On both processors, the kernel has the upper half of the address space. */
static inline bool is_kernel_address(uint64_t address)
{
    return address >> 63;
}
