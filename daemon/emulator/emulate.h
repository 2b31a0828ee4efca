/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Works out the path that a thread is about to take. A processor's directory implements this. */
#pragma once

#include "common/stream/records.h"
#include "daemon/emulator/shadow.h"

#define EMULATED_BRANCHES_MAX 64

/* Laid out as the record that goes to the recorder. */
typedef struct EmulatedStack {
    StreamRecord record;
    StreamBranch branches[EMULATED_BRANCHES_MAX];
} EmulatedStack;

/* Zero for a sample that cannot be emulated. */
uint64_t emulate_stack_pointer(const PerfSample *sample);

/* Runs on from a sample's registers until MAX_BRANCHES were taken, or the next step depends on
 * something unknown. Fills in the branch stack's start, end, instructions and branches. */
void emulate(const PerfRecord *record, Shadow *memory, uint32_t max_branches,
             EmulatedStack *branch_stack);
