/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <stdio.h>

#include "client/pgo/source-profile.h"
#include "client/util/diagnostics.h"

/* Adapts COUNTS, which is finished, to this version of GCC, and writes the file that it reads. */
void gcc_profile_write(SourceProfile *counts, uint32_t gcc, FILE *stream, Diagnostics *diagnostics);
