/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Limits how much of a profile describes code that never ran.
 *
 * A compiler reads the whole profile for each file that it compiles. In a program as large as GCC,
 * most of the lines of the functions that ran never run themselves, and would take seconds and
 * gigabytes to read. */
#pragma once

#include "client/pgo/source-profile.h"

#define COLD_LINES_MAX 500000

/* Keeps at most LIMIT lines with a count of 0. They go to the functions that have the highest total
 * for each such line. The others lose these lines, and their inlined calls that never ran. PROFILE
 * is finished, and stays so. */
void prune_cold_lines(SourceProfile *profile, size_t limit);
