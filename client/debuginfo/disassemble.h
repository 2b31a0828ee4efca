/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Disassembles machine code with Capstone. */
#pragma once

#include "common/base/vector.h"

typedef struct Instruction {
    uint64_t address;
    uint32_t size;
    bool is_conditional; /* a branch that can go either way */
    uint64_t target;     /* of a direct branch or call; otherwise zero */
    char *text;
} Instruction;

typedef VECTOR(Instruction) Instructions;

/* Appends instructions that cover all of CODE to OUT; undecodable bytes become "(unknown)". Returns
 * false if MACHINE (an ELF e_machine) is not supported, or Capstone cannot be loaded. */
bool disassemble(uint32_t machine, const uint8_t *code, size_t size, uint64_t address,
                 Instructions *out);
