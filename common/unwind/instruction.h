/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What one machine instruction does to a stack frame, in terms that suit any processor. Registers
 * have their DWARF numbers. */
#pragma once

#include "common/base/cursor.h"

#define FRAME_EFFECTS_MAX 3

typedef enum FrameEffectKind {
    EFFECT_MOVE,  /* number = base + offset */
    EFFECT_LOAD,  /* number = the word at base + offset */
    EFFECT_STORE, /* the word at base + offset = number */
} FrameEffectKind;

typedef struct FrameEffect {
    uint8_t kind, number, base;
    int32_t offset;
} FrameEffect;

typedef enum ControlFlow {
    CONTROL_NEXT,
    CONTROL_CALL,
    CONTROL_JUMP,
    CONTROL_BRANCH, /* goes to the target or to the next instruction */
    CONTROL_RETURN, /* also a jump to another function through a pointer in the binary's data */
    CONTROL_UNKNOWN /* a trap, or a jump to a computed address */
} ControlFlow;

typedef struct FrameInstruction {
    uint8_t size, flow;
    int64_t target; /* of a jump or a branch, from the start of the instruction */
    uint8_t n_effects;
    FrameEffect effects[FRAME_EFFECTS_MAX]; /* in order */
    uint64_t clobbered; /* a bit for each register that gets a value that no effect gives */
} FrameInstruction;

/* Decodes the first instruction of CODE into the zeroed *RET. Returns false if there is none. */
typedef bool InstructionDecoder(Cursor code, FrameInstruction *ret);

InstructionDecoder decode_x86_64, decode_aarch64;

static inline void instruction_add_effect(FrameInstruction *instruction, FrameEffectKind kind,
                                          unsigned number, unsigned base, int64_t offset)
{
    instruction->effects[instruction->n_effects++] =
        (FrameEffect){ (uint8_t)kind, (uint8_t)number, (uint8_t)base, (int32_t)offset };
}
