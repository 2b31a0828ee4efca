/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Branches, conditions and the stack. */
#include "daemon/emulator/x86_64/cpu.h"

static Value either(Value a, Value b)
{
    if ((a.is_known && a.bits) || (b.is_known && b.bits))
        return known(true);
    return (Value){ false, a.is_known && b.is_known };
}

/* Jcc, SETcc and CMOVcc all have the condition in the low bits of their opcode. */
static Value condition(const Cpu *cpu)
{
    Value sign = cpu_flag(cpu, FLAG_SF), overflow = cpu_flag(cpu, FLAG_OF);
    Value carry = cpu_flag(cpu, FLAG_CF), zero = cpu_flag(cpu, FLAG_ZF);
    Value less = { sign.bits != overflow.bits, sign.is_known && overflow.is_known };
    Value all[] = { overflow, carry,
                    zero,     either(carry, zero),
                    sign,     cpu_flag(cpu, FLAG_PF),
                    less,     either(less, zero) };
    Value result = all[cpu->instruction.opcode >> 1 & 7];

    result.bits ^= cpu->instruction.opcode & 1;
    return result;
}

static void push(Cpu *cpu, Value value)
{
    Value top = cpu_get(cpu, RSP, 64);

    top.bits -= 8;
    cpu_store(cpu, top, 64, value);
    cpu_set(cpu, RSP, 64, top);
}

static Value pop(Cpu *cpu, uint64_t extra_bytes)
{
    Value top = cpu_get(cpu, RSP, 64);

    cpu_set(cpu, RSP, 64, (Value){ top.bits + 8 + extra_bytes, top.is_known });
    return cpu_load(cpu, top, 64);
}

static Value target(Cpu *cpu)
{
    const Operand *operand = cpu->operands;

    return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? known(cpu->ip + operand->imm.value.u)
                                                         : cpu_read(cpu, operand);
}

/* Intel and AMD differ on what this prefix does to a branch. */
static bool has_16_bit_prefix(const Cpu *cpu)
{
    for (size_t i = 0; i < cpu->instruction.raw.prefix_count; i++)
        if (cpu->instruction.raw.prefixes[i].value == 0x66)
            return !cpu->instruction.raw.rex.W;
    return false;
}

static void jump(Cpu *cpu, Value to)
{
    cpu->ip = to.bits;
    cpu->has_jumped = true;
    cpu->is_lost |= !to.is_known || cpu->instruction.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
}

static bool jump_if(Cpu *cpu)
{
    uint8_t opcode = cpu->instruction.opcode & 0xf0;
    Value is_taken = condition(cpu);

    /* LOOP, JRCXZ and XBEGIN are in this category too. */
    if (opcode != 0x70 && opcode != 0x80)
        return false;

    cpu->is_lost |= !is_taken.is_known;
    if (is_taken.bits)
        jump(cpu, target(cpu));
    return true;
}

static void move_if(Cpu *cpu)
{
    Value does_move = condition(cpu), value = cpu_read(cpu, &cpu->operands[does_move.bits]);

    cpu_write(cpu, cpu->operands, (Value){ value.bits, value.is_known && does_move.is_known });
}

static bool execute_stack(Cpu *cpu)
{
    Value to;

    switch (cpu->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        jump(cpu, target(cpu));
        return true;
    case ZYDIS_MNEMONIC_CALL:
        to = target(cpu);
        push(cpu, known(cpu->ip));
        jump(cpu, to);
        return true;
    case ZYDIS_MNEMONIC_RET:
        jump(cpu,
             pop(cpu, cpu->instruction.operand_count_visible ? (uint16_t)cpu->operands->imm.value.u
                                                             : 0));
        return true;
    case ZYDIS_MNEMONIC_PUSH:
        push(cpu, cpu_read(cpu, cpu->operands));
        return true;
    case ZYDIS_MNEMONIC_POP:
        cpu_write(cpu, cpu->operands, pop(cpu, 0));
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        cpu_set(cpu, RSP, 64, cpu_get(cpu, RBP, 64));
        cpu_set(cpu, RBP, 64, pop(cpu, 0));
        return true;
    default:
        return false;
    }
}

bool execute_flow(Cpu *cpu)
{
    if (cpu->instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE && has_16_bit_prefix(cpu))
        return false;
    switch (cpu->instruction.meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return jump_if(cpu);
    case ZYDIS_CATEGORY_SETCC:
        cpu_write(cpu, cpu->operands, condition(cpu));
        return true;
    case ZYDIS_CATEGORY_CMOV:
        move_if(cpu);
        return true;
    default:
        return cpu->instruction.operand_width == 64 && execute_stack(cpu);
    }
}
