/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Starts a run's helpers: first the sampler and any emulator, and the recorder and any opener once
 * the sampler has attached to its target. */
#pragma once

#include "daemon/server/run/run.h"

/* Takes over what the request holds. The run's waiters learn whether it began to record. */
int run_start(Supervisor *supervisor, Request *request, Run **ret, Error *error);
