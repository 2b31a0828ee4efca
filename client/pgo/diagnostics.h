/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "client/pgo/training.h"

/* Adds to the profile's diagnostics a warning for each flaw in the programs' samples. */
void training_diagnose(const Training *training);

/* Also adds how many samples each program has, with a warning where they are too few. */
void training_summarize(const Training *training);
