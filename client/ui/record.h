/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "client/control/start.h"

/* Records a command or a scope in the foreground, prints a summary to standard error, and saves the
 * result if the spec has an output. If that is a perf.data, profd's copy is then deleted.
 *
 * Returns the exit status, or -EINVAL for wrong usage. *RET_WAIT_STATUS is the command's, for
 * launch_repeat_signal(). */
int record_run(const RecordSpec *spec, int *ret_wait_status, Error *error);
