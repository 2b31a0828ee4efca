/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "client/pgo/training.h"

/* Adds to the profile's diagnostics how many samples each program has, with a warning where they
 * are too few or otherwise a poor basis for a compiler's profile. */
void training_summarize(const Training *training);
