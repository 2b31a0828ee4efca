/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Works out the branches that a thread is about to take, by emulating its code from a sample. The
 * directory of each supported processor implements this interface. */
#pragma once

#include "common/stream/records.h"
#include "daemon/emulator/shadow.h"

#define EMULATED_BRANCHES_MAX 64

/* An emulated branch stack, laid out as the record that goes to the recorder. */
typedef struct EmulatedStack {
    StreamRecord record;
    StreamBranch branches[EMULATED_BRANCHES_MAX];
} EmulatedStack;

/* Returns the sample's stack pointer, or zero if the sample cannot be emulated. */
uint64_t emulate_stack_pointer(const PerfSample *sample);

/* Emulates from a sample's registers until MAX_BRANCHES were taken, or the next step depends on
 * something unknown. Fills in the branch stack's start, end, instructions and branches. */
void emulate(const PerfRecord *record, Shadow *memory, uint32_t max_branches,
             EmulatedStack *branch_stack);
