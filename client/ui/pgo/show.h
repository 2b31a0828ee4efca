/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Describes a portable profile, and how well it fits today's sources. */
#pragma once

#include <stdio.h>

#include "client/pgo/portable/fit.h"
#include "client/util/diagnostics.h"
#include "common/base/json.h"

/* These give the binaries, and the LIMIT hottest functions. Zero is no limit. */
void portable_print(const Portable *profile, uint64_t limit, FILE *stream);
json_object *portable_to_json(const Portable *profile, uint64_t limit);

/* Adds the members `matched`, `changed` and `missingFiles`. */
void fit_add_json(const Fit *fit, json_object *json);

/* Prints a table of the functions and files that have lost most counts, if any has. */
void fit_print_losses(const Fit *fit);

/* Says briefly what no longer fits, for a build that is about to begin. */
void fit_diagnose(const Fit *fit, Diagnostics *diagnostics);
