/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Decodes x86-64 instructions with Zydis, as far as they concern a stack frame. */
#include <Zydis/Zydis.h>

#include "common/unwind/arch.h"

#define WORD_BITS 64
#define WORD_BYTES 8

/* Returns the DWARF number of the general register that holds REGISTER, or NO_REGISTER. */
static unsigned number_of(ZydisRegister name)
{
    static const uint8_t numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15 };
    size_t index = (size_t)ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name) -
                   ZYDIS_REGISTER_RAX;

    return index < ELEMENTSOF(numbers) ? numbers[index] : NO_REGISTER;
}

/* Returns the number of an operand that is a whole general register, or NO_REGISTER. */
static unsigned whole_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == WORD_BITS
               ? number_of(operand->reg.value)
               : NO_REGISTER;
}

/* Returns the base of an operand of the form offset(%base), or NO_REGISTER. */
static unsigned plain_base(const ZydisDecodedOperand *operand)
{
    bool is_plain =
        operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.index == ZYDIS_REGISTER_NONE &&
        operand->mem.segment != ZYDIS_REGISTER_FS && operand->mem.segment != ZYDIS_REGISTER_GS;

    return is_plain ? number_of(operand->mem.base) : NO_REGISTER;
}

static void add_pop(FrameInstruction *instruction, unsigned number)
{
    unsigned sp = architecture_x86_64.sp;

    instruction_add_effect(instruction, EFFECT_MOVE, sp, sp, WORD_BYTES);
    if (number != NO_REGISTER)
        instruction_add_effect(instruction, EFFECT_LOAD, number, sp, -WORD_BYTES);
}

/* Returns false if the instruction does not push or pop. */
static bool decode_stack_operation(ZydisMnemonic mnemonic, unsigned operand, FrameInstruction *ret)
{
    unsigned sp = architecture_x86_64.sp, fp = architecture_x86_64.fp;

    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
        if (operand != NO_REGISTER)
            instruction_add_effect(ret, EFFECT_STORE, operand, sp, -WORD_BYTES);
        instruction_add_effect(ret, EFFECT_MOVE, sp, sp, -WORD_BYTES);
    } else if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ) {
        add_pop(ret, operand);
    } else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        instruction_add_effect(ret, EFFECT_MOVE, sp, fp, 0);
        add_pop(ret, fp);
    }
    return ret->n_effects > 0;
}

/* Returns false if the instruction does not copy a word or add a constant to one. */
static bool decode_move(ZydisMnemonic mnemonic, const ZydisDecodedOperand *to,
                        const ZydisDecodedOperand *from, FrameInstruction *ret)
{
    unsigned destination = whole_register(to), source = whole_register(from);
    bool is_move = mnemonic == ZYDIS_MNEMONIC_MOV;
    bool is_sum = mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB;

    if (is_move && source != NO_REGISTER && plain_base(to) != NO_REGISTER)
        instruction_add_effect(ret, EFFECT_STORE, source, plain_base(to), to->mem.disp.value);
    else if (destination == NO_REGISTER)
        return false;
    else if (is_move && source != NO_REGISTER)
        instruction_add_effect(ret, EFFECT_MOVE, destination, source, 0);
    else if ((is_move || mnemonic == ZYDIS_MNEMONIC_LEA) && plain_base(from) != NO_REGISTER)
        instruction_add_effect(ret, is_move ? EFFECT_LOAD : EFFECT_MOVE, destination,
                               plain_base(from), from->mem.disp.value);
    else if (is_sum && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        instruction_add_effect(ret, EFFECT_MOVE, destination, destination,
                               mnemonic == ZYDIS_MNEMONIC_ADD ? from->imm.value.s
                                                              : -from->imm.value.s);
    return ret->n_effects > 0;
}

static ControlFlow decode_flow(const ZydisDecodedInstruction *instruction,
                               const ZydisDecodedOperand *first)
{
    bool is_direct = first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return CONTROL_CALL;
    case ZYDIS_CATEGORY_RET:
        return is_direct ? CONTROL_UNKNOWN : CONTROL_RETURN;
    case ZYDIS_CATEGORY_COND_BR:
        return is_direct ? CONTROL_BRANCH : CONTROL_NEXT;
    case ZYDIS_CATEGORY_UNCOND_BR:
        if (first->type == ZYDIS_OPERAND_TYPE_MEMORY && first->mem.base == ZYDIS_REGISTER_RIP)
            return CONTROL_RETURN;
        return is_direct ? CONTROL_JUMP : CONTROL_UNKNOWN;
    default:
        return instruction->mnemonic == ZYDIS_MNEMONIC_HLT ||
                       instruction->mnemonic == ZYDIS_MNEMONIC_UD2 ||
                       instruction->mnemonic == ZYDIS_MNEMONIC_INT3
                   ? CONTROL_UNKNOWN
                   : CONTROL_NEXT;
    }
}

bool decode_x86_64(Cursor code, FrameInstruction *ret)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT] = {};
    ZydisDecodedInstruction instruction;
    ZydisDecoder decoder;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.at, code.left, &instruction, operands)))
        return false;

    ret->size = instruction.length;
    ret->flow = decode_flow(&instruction, operands);
    if (ret->flow == CONTROL_JUMP || ret->flow == CONTROL_BRANCH)
        ret->target = operands->imm.value.s + instruction.length;

    unsigned first = instruction.operand_count_visible > 0 ? whole_register(operands) : NO_REGISTER;
    if (ret->flow != CONTROL_NEXT || decode_stack_operation(instruction.mnemonic, first, ret) ||
        decode_move(instruction.mnemonic, &operands[0], &operands[1], ret))
        return true;

    for (size_t i = 0; i < instruction.operand_count; i++) {
        bool is_written = operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                          (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
        unsigned number = is_written ? number_of(operands[i].reg.value) : NO_REGISTER;

        if (number != NO_REGISTER)
            ret->clobbered |= UINT64_C(1) << number;
    }
    return true;
}
