/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <stdio.h>

#include "client/pgo/portable/compiler.h"
#include "client/pgo/portable/fit.h"
#include "client/util/diagnostics.h"

/* Writes the fitted counts in the format that COMPILER reads. */
void portable_convert(const Fit *fit, const Compiler *compiler, FILE *stream,
                      Diagnostics *diagnostics);

/* Whether COMPILER is given a count for each block of a line, and not one for the whole line. */
bool portable_gives_blocks(const Portable *profile, const Compiler *compiler);

/* Whether COMPILER is a GCC, and not the version that built the trained binaries. */
bool portable_is_for_another_gcc(const Portable *profile, const Compiler *compiler);
