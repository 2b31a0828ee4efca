/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Starts the helper processes of a run (run.h): first the sampler and any emulator, and then, once
 * the sampler has attached to its target, the recorder and any opener. */
#pragma once

#include "daemon/server/run/run.h"

/* Takes over what the request holds. The run's waiters learn whether it began to record. */
int run_start(Supervisor *supervisor, Request *request, Run **ret, Error *error);
