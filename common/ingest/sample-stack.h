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
    EventKind kind;
    bool is_unwound;
    UserStack stack;
} Pending;

/* A sample that is kept for later, with a hold on its stack. */
typedef struct HeldSample {
    SegmentSample sample;
    uint32_t hold;
} HeldSample;

/* Set the members down to `event_of_kind`, and zero the rest. */
typedef struct StackAssembler {
    Architecture architecture;
    StackTree *tree;
    JitSource *jit;
    RecordingTotals *totals;
    uint16_t event_of_kind[N_EVENT_KINDS]; /* the id of an event of that kind, or zero */

    /* Private. */
    ScriptStack script;
} StackAssembler;

/* Tries to unwind the user stack from cached rules. Several threads can call this at once. */
void sample_stack_prepare(const StackAssembler *assembler, Pending *pending);

/* Sets the sample's stack and flags. For a traced event, the stack leaves room for what is added to
 * it. */
void sample_stack_store(StackAssembler *assembler, Pending *pending);

/* Adds a finished sample to the tree, and counts it in the totals. */
void sample_store(StackAssembler *assembler, const SegmentSample *sample);

/* The caller releases the hold with tree_release_stack(). */
HeldSample sample_hold(StackAssembler *assembler, const SegmentSample *sample);

/* Returns a copy for the event of this KIND, whose stack is valid until a sample is stored. */
SegmentSample sample_from_held(StackAssembler *assembler, const HeldSample *held, EventKind kind);

/* Returns the process's names of JIT code, or NULL if the recording has no use for them. UID is the
 * process's user. */
JitMap *process_jit_map(Process *process, JitSource *source, uint32_t uid);
