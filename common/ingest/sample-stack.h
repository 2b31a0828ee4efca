/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Works out the whole stack of one sample, with its kernel, native, JIT and script frames, and
 * stores it in a stack tree. */
#pragma once

#include "common/ingest/script-stack.h"
#include "common/ingest/stack-tree.h"
#include "common/ingest/tasks.h"

/* A sample whose task is known, and whose stack is yet to be stored. */
typedef struct Pending {
    StreamView view;
    SegmentSample sample;
    Process *process;    /* NULL if it has exited */
    AddressSpace *space; /* as it was at the sample */
    bool is_unwound;
    UserStack stack;
} Pending;

/* Set the members down to `totals`, and zero the rest. */
typedef struct StackAssembler {
    Architecture architecture;
    StackTree *tree;
    JitSource *jit;
    RecordingTotals *totals;

    /* Private. */
    ScriptStack script;
} StackAssembler;

/* Tries to unwind the user stack from cached rules. Several threads can call this at once. */
void sample_stack_prepare(const StackAssembler *assembler, Pending *pending);

/* Sets the sample's stack and flags, and counts it in the totals about stacks. */
void sample_stack_store(StackAssembler *assembler, Pending *pending);

/* Returns the process's names of JIT code, or NULL if the recording has no use for them. UID is the
 * process's user. */
JitMap *process_jit_map(Process *process, JitSource *source, uint32_t uid);
