/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Disassembles machine code with Capstone. */
#pragma once

#include "common/base/vector.h"

/* A bit for each general register, of whatever width, and one for the flags. */
typedef uint64_t Registers;

#define REGISTER_FLAGS (UINT64_C(1) << 63)

typedef enum InstructionKind {
    INSTRUCTION_OTHER,
    INSTRUCTION_JUMP,
    INSTRUCTION_CALL,
    INSTRUCTION_RETURN,
} InstructionKind;

typedef struct Instruction {
    uint64_t address;
    uint32_t size;
    InstructionKind kind;
    bool is_conditional; /* a branch that can go either way */
    uint64_t target;     /* of a direct branch or call; otherwise zero */
    Registers reads, writes;
    Registers addressing; /* those from which it computes the address of a memory access */
    bool is_store;        /* false for the rarer instructions that write to memory */
    int64_t step;         /* on x86, the constant that it adds to a register; otherwise zero */
    char *text;
} Instruction;

typedef VECTOR(Instruction) Instructions;

void instructions_free(Instructions *instructions);

/* Appends instructions that cover all of CODE to OUT; undecodable bytes become "(unknown)". Returns
 * false if MACHINE (an ELF e_machine) is not supported, or Capstone cannot be loaded. */
bool disassemble(uint32_t machine, const uint8_t *code, size_t size, uint64_t address,
                 Instructions *out);
