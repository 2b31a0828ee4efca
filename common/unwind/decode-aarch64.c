/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Decodes the few kinds of A64 instructions that make and remove frames, and that branch. The
 * encodings are those of the Arm Architecture Reference Manual, chapter C4. */
#include "common/unwind/instruction.h"

/* As the base of an address or an operand of an immediate sum, register 31 is the stack pointer.
 * Elsewhere it reads as zero. */
#define SP_OR_ZERO 31

static uint32_t bits(uint32_t word, unsigned low, unsigned n)
{
    return word >> low & ((1U << n) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned low, unsigned n)
{
    int64_t value = bits(word, low, n);

    return value >> (n - 1) ? value - (INT64_C(1) << n) : value;
}

static void clobber(FrameInstruction *instruction, unsigned number)
{
    if (number != SP_OR_ZERO)
        instruction->clobbered |= UINT64_C(1) << number;
}

static void decode_branch(uint32_t word, FrameInstruction *ret)
{
    if ((word & 0xfc000000) == 0x94000000 || (word & 0xfe7f0000) == 0xd63f0000) { /* bl, blr */
        ret->flow = CONTROL_CALL;
    } else if ((word & 0xfc000000) == 0x14000000) { /* b */
        ret->flow = CONTROL_JUMP;
        ret->target = 4 * signed_bits(word, 0, 26);
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
        ret->flow = CONTROL_BRANCH; /* b.cond, cbz, cbnz */
        ret->target = 4 * signed_bits(word, 5, 19);
    } else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        ret->flow = CONTROL_BRANCH;
        ret->target = 4 * signed_bits(word, 5, 14);
    } else if (word == 0xd65f03c0 || (word & 0xfffffbff) == 0xd65f0bff || word == 0xd61f0220) {
        ret->flow = CONTROL_RETURN; /* ret, retaa, retab, and a PLT stub's br x17 */
    } else if ((word & 0xfe000000) == 0xd6000000 || (word & 0xffe00000) == 0xd4200000) {
        ret->flow = CONTROL_UNKNOWN;                /* br, brk */
    } else if ((word & 0xffe00000) == 0xd5200000) { /* mrs */
        clobber(ret, bits(word, 0, 5));
    }
}

/* Handles a load or store of one register or of a pair. MODE is 1 to add OFFSET to the base after
 * the access, 3 to add it before, and anything else to leave the base alone. */
static void decode_access(uint32_t word, bool is_pair, unsigned mode, int64_t offset,
                          FrameInstruction *ret)
{
    unsigned base = bits(word, 5, 5), numbers[] = { bits(word, 0, 5), bits(word, 10, 5) };
    bool is_vector = bits(word, 26, 1), is_load = bits(word, 22, is_pair ? 1 : 2) != 0;
    bool is_word = is_pair ? bits(word, 30, 2) == 2 : bits(word, 30, 2) == 3 && !bits(word, 23, 1);

    for (unsigned i = 0; i < 1U + is_pair && !is_vector; i++) {
        if (is_word && numbers[i] != SP_OR_ZERO && numbers[i] != base)
            instruction_add_effect(ret, is_load ? EFFECT_LOAD : EFFECT_STORE, numbers[i], base,
                                   (mode == 1 ? 0 : offset) + INT64_C(8) * i);
        else if (is_load)
            clobber(ret, numbers[i]);
    }
    if (mode == 1 || mode == 3)
        instruction_add_effect(ret, EFFECT_MOVE, base, base, offset);
}

static void decode_memory(uint32_t word, FrameInstruction *ret)
{
    if ((word & 0x38000000) == 0x28000000) { /* a pair */
        unsigned width = bits(word, 26, 1) ? 4U << bits(word, 30, 2) : 4U << bits(word, 31, 1);

        decode_access(word, true, bits(word, 23, 2), signed_bits(word, 15, 7) * width, ret);
    } else if ((word & 0x3b000000) == 0x39000000) { /* an unsigned offset */
        decode_access(word, false, 0, INT64_C(8) * bits(word, 10, 12), ret);
    } else if ((word & 0x3b200000) == 0x38000000) { /* a signed offset */
        decode_access(word, false, bits(word, 10, 2), signed_bits(word, 12, 9), ret);
    } else if (!bits(word, 26, 1) && bits(word, 22, 2) != 0) {
        clobber(ret, bits(word, 0, 5));
    }
}

static void decode_arithmetic(uint32_t word, FrameInstruction *ret)
{
    unsigned destination = bits(word, 0, 5), source = bits(word, 5, 5);

    if ((word & 0xbf800000) == 0x91000000) { /* add and sub of an immediate, which mov of sp is */
        int64_t amount = (int64_t)bits(word, 10, 12) << (12 * bits(word, 22, 1));

        instruction_add_effect(ret, EFFECT_MOVE, destination, source,
                               bits(word, 30, 1) ? -amount : amount);
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0 && bits(word, 16, 5) != SP_OR_ZERO &&
               destination != SP_OR_ZERO) { /* mov */
        instruction_add_effect(ret, EFFECT_MOVE, destination, bits(word, 16, 5), 0);
    } else if ((word & 0xbfe00000) == 0x8b200000 || (word & 0xff800000) == 0x92000000) {
        ret->clobbered |= UINT64_C(1) << destination; /* add, sub and and, which can set sp */
    } else {
        clobber(ret, destination);
    }
}

bool decode_aarch64(Cursor code, FrameInstruction *ret)
{
    uint32_t word = cursor_u32(&code);

    ret->size = sizeof word;
    if ((word & 0x1c000000) == 0x14000000)
        decode_branch(word, ret);
    else if ((word & 0x0a000000) == 0x08000000)
        decode_memory(word, ret);
    else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000)
        decode_arithmetic(word, ret);
    else if ((word & 0xffe0f800) == 0x04205000 && bits(word, 0, 5) == SP_OR_ZERO) /* addvl sp */
        ret->clobbered |= UINT64_C(1) << SP_OR_ZERO;
    else if (word >> 16 == 0) /* udf */
        ret->flow = CONTROL_UNKNOWN;
    return !code.failed;
}
