/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Decides whether a recording may start, and has it planned within the caller's limits. Each
 * function here fails with a ProtocolError. *RET starts as REQUEST_EMPTY, and needs request_done()
 * even after a failure. */
#pragma once

#include "daemon/server/base/account.h"
#include "daemon/server/plan/request.h"
#include "daemon/server/plan/start-spec.h"
#include "daemon/server/policy/retention.h"

typedef struct Caller {
    const Peer *peer;
    const Account *account;
    bool is_administrator;
} Caller;

/* Checks only whether the caller may profile the scope. admit_recording() checks that too, but
 * this function can refuse before the other parameters are read or a unit is looked up. */
int admit_scope(const Caller *caller, bool is_system_wide, Error *error);

/* UNIT_CGROUP is the cgroup of the spec's unit, if it names one. */
int admit_recording(Supervisor *supervisor, Retention *retention, const Caller *caller,
                    const StartSpec *spec, const char *unit_cgroup, Request *ret, Error *error);

/* Admits a slice (one recording of always-on profiling), which has no client and no quota. */
int admit_slice(Supervisor *supervisor, const StartSpec *spec, Request *ret, Error *error);
