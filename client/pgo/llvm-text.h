/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes the text profile that clang's -fprofile-sample-use reads. */
#pragma once

#include <stdio.h>

#include "client/pgo/source-profile.h"

/* COUNTS is finished. HAS_ZEROS says that a count of 0 shows a line that did not run, as only
 * branch stacks can. */
void llvm_text_write(const SourceProfile *counts, bool has_zeros, FILE *stream);
