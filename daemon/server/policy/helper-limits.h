/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Bounds the memory and the CPU time that the helper processes of one account (a user with their
 * sub-uids) take together. The user chooses what the helpers parse and emulate, and they run
 * outside that user's own cgroup. */
#pragma once

#include "daemon/server/run/supervisor.h"

/* A zeroed HelperLimits is ready for use. */
typedef struct HelperLimits {
    Map cpu_used_until; /* by account: the time up to which it has used its cpus_per_user */
} HelperLimits;

void helper_limits_done(HelperLimits *limits);

/* Call this about once a second. It ends the heaviest recording of each account that is over a
 * limit. */
void helper_limits_check(HelperLimits *limits, const Supervisor *supervisor);
