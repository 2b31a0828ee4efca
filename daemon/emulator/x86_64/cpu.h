/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An emulated x86-64 processor that tracks which of its values are known.
 *
 * A sample has no vector registers, and some instructions are not modelled here. So every byte and
 * flag is either known or unknown, and Zydis tells which outputs an unmodelled instruction makes
 * unknown. A branch stack ends where a branch, or the address of a write, is unknown. The emulator
 * never guesses. */
#pragma once

#include <Zydis/Zydis.h>

#include "common/perf/decode.h"
#include "daemon/emulator/shadow.h"

#define FLAG_CF ZYDIS_CPUFLAG_CF
#define FLAG_PF ZYDIS_CPUFLAG_PF
#define FLAG_ZF ZYDIS_CPUFLAG_ZF
#define FLAG_SF ZYDIS_CPUFLAG_SF
#define FLAG_DF ZYDIS_CPUFLAG_DF
#define FLAG_OF ZYDIS_CPUFLAG_OF

/* The general registers, numbered as instructions encode them. */
enum {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
};

typedef struct Value {
    uint64_t bits;
    bool is_known;
} Value;

static inline Value known(uint64_t bits)
{
    return (Value){ bits, true };
}

/* In Word and Wide, `known` has a bit for each byte. */
typedef struct Word {
    uint64_t bits;
    uint8_t known;
} Word;

typedef struct Wide {
    uint8_t bytes[64];
    uint64_t known;
} Wide;

typedef struct Flags {
    uint64_t bits, known;
} Flags;

typedef ZydisDecodedOperand Operand;

typedef struct Cpu {
    uint64_t ip; /* of the next instruction, once the current one is decoded */
    Word general[16], masks[8];
    Wide vectors[32];
    Flags flags;
    Flags flags_before; /* as they were before the current instruction */
    Shadow *memory;
    uint32_t tid;
    Value fs_base;
    bool fs_was_sought;

    ZydisDecodedInstruction instruction;
    Operand operands[ZYDIS_MAX_OPERAND_COUNT];
    bool has_jumped; /* the instruction was a taken branch */
    bool is_lost;    /* nothing after this instruction can be known */
} Cpu;

/* emulate.c */
void cpu_init(Cpu *cpu, const PerfRecord *record, Shadow *memory);
/* Executes one instruction. Returns false if the path beyond it is not known. */
bool cpu_step(Cpu *cpu);

/* operands.c */
Value cpu_get(const Cpu *cpu, unsigned general, unsigned bits);
void cpu_set(Cpu *cpu, unsigned general, unsigned bits, Value value);
Value cpu_address(Cpu *cpu, const Operand *operand);
Value cpu_load(Cpu *cpu, Value address, unsigned bits);
void cpu_store(Cpu *cpu, Value address, unsigned bits, Value value);
/* Reads an operand of at most 64 bits. An immediate is extended to 64 bits. */
Value cpu_read(Cpu *cpu, const Operand *operand);
void cpu_write(Cpu *cpu, const Operand *operand, Value value);
/* Reads an operand of any size. A register is read whole; anything else is padded with zeros. */
Wide cpu_read_wide(Cpu *cpu, const Operand *operand);
/* Writes the bytes in SELECTED, within the operand's size. */
void cpu_write_wide(Cpu *cpu, const Operand *operand, const Wide *value, uint64_t selected);
/* Returns the vector register that OPERAND names, or NULL if it is not one. */
Wide *cpu_vector(Cpu *cpu, const Operand *operand);
/* Sets those flags in WHICH that the instruction defines. Any other flag that the instruction
 * changes becomes unknown. */
void cpu_set_flags(Cpu *cpu, uint64_t which, uint64_t bits);

static inline Value cpu_flag(const Cpu *cpu, uint64_t flag)
{
    return (Value){ (cpu->flags_before.bits & flag) != 0, cpu->flags_before.known & flag };
}

static inline bool is_same_register(const Operand *a, const Operand *b)
{
    return a->type == ZYDIS_OPERAND_TYPE_REGISTER && b->type == ZYDIS_OPERAND_TYPE_REGISTER &&
           a->reg.value == b->reg.value;
}

static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

/* Each of these executes the current instruction and returns true, or returns false if it does not
 * model that instruction. */
bool execute_flow(Cpu *cpu);
bool execute_integer(Cpu *cpu);
bool execute_vector(Cpu *cpu);
bool execute_float(Cpu *cpu);
