/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Decides where a recording's branch stacks come from. */
#pragma once

#include "daemon/server/plan/pmu.h"
#include "daemon/server/plan/start-spec.h"
#include "daemon/shared/control.h"

/* Sets the job's `branches`. For hardware branch stacks it also replaces a default event with the
 * processor's event for taken branches. */
int branches_choose(const CorePmus *pmus, BranchChoice wanted, bool has_emulator, Job *job,
                    Error *error);

const char *branches_name(Branches branches);

/* Returns the raw code of the event for retired taken branches on this kind of core, or zero. */
uint64_t taken_branch_code(const CorePmus *pmus, uint32_t kind);
