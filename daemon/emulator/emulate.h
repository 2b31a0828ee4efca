/* Works out the path that a thread is about to take. A processor's folder implements this. */
#pragma once

#include "common/stream/records.h"
#include "daemon/emulator/shadow.h"

#define TRACE_BRANCHES_MAX 64

/* Laid out as the record that goes to the recorder. */
typedef struct Trace {
    CleanRecord record;
    CleanBranch branches[TRACE_BRANCHES_MAX];
} Trace;

/* Zero for a sample that cannot be emulated. */
uint64_t emulate_stack_pointer(const PerfSample *sample);

/* Runs on from a sample's registers until MAX_BRANCHES were taken, or the next step depends on
 * something unknown. Fills in the trace's start, end, instructions and branches. */
void emulate(const PerfRecord *record, Shadow *memory, uint32_t max_branches, Trace *trace);
