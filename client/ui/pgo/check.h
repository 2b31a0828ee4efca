/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "client/pgo/portable/fit.h"

typedef struct CheckSpec {
    Words paths; /* binaries, and directories that have some */
    Words debug_directories;
    double matched_min;
    bool as_json;
} CheckSpec;

/* Prints how well the profile fits, and whether the binaries were built with it. Returns the exit
 * status, or a negative errno if a path cannot be read. */
int check_run(const Fit *fit, const CheckSpec *spec, Error *error);
