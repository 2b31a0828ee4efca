/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The steps from one frame to its caller's, of which unwind.c makes a whole stack. */
#pragma once

#include "common/runtime/state.h"
#include "common/unwind/arch.h"
#include "common/unwind/user-stack.h"

typedef struct Unwinder {
    const Architecture *architecture;
    const AddressSpace *space;
    const StackCopy *copy;
    const GoState *go;
    uint64_t address_mask; /* strips the pointer authentication code from a return address */
    UserStack *out;
    bool *has_missed; /* unless NULL, no table may change; it is set where one would have to */
} Unwinder;

typedef struct Position {
    Registers registers;
    bool interrupted;         /* the pc is the next instruction to run, not a return address */
    bool is_by_frame_pointer; /* the frame pointer has led here */
    /* After a call from C to Go has been passed: where the goroutine had called C. */
    uint64_t goroutine_sp;
} Position;

typedef enum StepResult {
    STEP_TAKEN,
    STEP_OUTERMOST,
    STEP_FAILED,
    STEP_PAST_COPY,
} StepResult;

static inline uint64_t position_sp(const Unwinder *unwinder, const Position *position)
{
    return position->registers.values[unwinder->architecture->sp];
}

/* Finds the frame of the code at a run-time ADDRESS. Returns false if nothing is mapped there. */
bool step_locate(const AddressSpace *space, uint64_t address, UserFrame *ret);

/* Returns the rule for FRAME, as rules_find() does. */
const CfiRule *step_find_rule(const Unwinder *unwinder, const UserFrame *frame, bool is_return);

/* Moves POSITION to a caller at PC. */
void step_return_to(const Unwinder *unwinder, Position *position, uint64_t pc);

/* These move POSITION to the caller. If they fail, they leave it in any state. */
StepResult step_by_rule(const Unwinder *unwinder, const CfiRule *rule, Position *position);
bool step_by_frame_pointer(const Unwinder *unwinder, Position *position);
