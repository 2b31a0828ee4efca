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

const Architecture architecture_x86_64 = {
    .machine = EM_X86_64,
    .perf_mask = 0xff01ff, /* without the flags and segment registers, bits 9 to 15 */
    .from_perf = { RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP, R8, R9, R10, R11, R12, R13, R14,
                   R15 },
    .perf_flags = 1 << 9,
    .pc = RIP,
    .sp = RSP,
    .fp = RBP,
    .link = NO_REGISTER,
    .preserved = 1 << RBX | 1 << RBP | 1 << R12 | 1 << R13 | 1 << R14 | 1 << R15,
    .address_mask = UINT64_MAX,
};
