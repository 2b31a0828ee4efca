/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <stdio.h>

#include "client/pgo/portable/binaries.h"

/* Reads PROFILE, and writes the portable profile of those BINARIES that are the project's. */
int portable_write(Profile *profile, const SampledBinaries *binaries, SourceTree *tree,
                   FILE *stream, Error *error);
