/* Decides where a recording's branch stacks come from. */
#pragma once

#include "daemon/server/api/server.h"
#include "daemon/server/plan/pmu.h"
#include "daemon/shared/control.h"

/* WANTED is "auto", "hardware", "emulated" or NULL for none. Sets the job's `branches`. For
 * hardware it also replaces a default event with the processor's own for taken branches. */
int branches_choose(const Server *server, const CorePmus *pmus, const char *wanted, Job *job,
                    Error *error);

const char *branches_name(Branches branches);

/* The raw code of the event for retired taken branches on this kind of core, or zero. */
uint64_t taken_branch_code(const CorePmus *pmus, uint32_t kind);
