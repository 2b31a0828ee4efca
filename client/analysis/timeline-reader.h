/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes a timeline from the processes and samples of a profile. */
#pragma once

#include "client/analysis/timeline.h"

/* Reads the whole profile. *RET needs timeline_done() even after a failure. */
int timeline_read(Profile *profile, Timeline *ret, Error *error);
