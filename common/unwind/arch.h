/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the unwinder needs to know about a processor. Support for both x86-64 and aarch64 is always
 * compiled in. */
#pragma once

#include "common/base/macro.h"

#define N_REGISTERS 33

/* A thread's registers, indexed by DWARF number. */
typedef struct Registers {
    uint64_t values[N_REGISTERS];
    uint64_t known; /* a bit for each register whose value is known */
    uint64_t pc;
} Registers;

/* A copy of the stack, from the sampled stack pointer upwards. */
typedef struct StackCopy {
    uint64_t address;
    const uint8_t *data;
    size_t size;
} StackCopy;

static inline bool stack_read(const StackCopy *stack, uint64_t address, uint64_t *ret)
{
    uint64_t offset = address - stack->address;

    if (offset > stack->size || stack->size - offset < sizeof *ret)
        return false;
    memcpy(ret, stack->data + offset, sizeof *ret);
    return true;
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
    uint64_t address_mask; /* strips the pointer authentication code from a return address */

    /* For a signal trampoline that has no CFI: its name, and how to step over it. */
    const char *sigreturn_symbol;
    bool (*step_signal_frame)(const StackCopy *stack, Registers *registers);
} Architecture;

extern const Architecture architecture_x86_64, architecture_aarch64;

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
