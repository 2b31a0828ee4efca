/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Warnings about the quality of a recording. */
#pragma once

#include "client/util/diagnostics.h"
#include "common/recording/info.h"
#include "common/recording/recording.h"

/* Adds all warnings: those of diagnose_loss(), and those about lowered rates, cut stacks,
 * unattributed samples and low coverage. */
void diagnose_quality(const RecordingInfo *info, Diagnostics *diagnostics);

/* Adds only the warnings about lost samples and other missing data. */
void diagnose_loss(const RecordingInfo *info, Diagnostics *diagnostics);

/* Logs what diagnose_quality() finds. */
void warn_about_quality(const RecordingInfo *info);

/* Logs a one-line summary of a recording that has just ended, and then its quality warnings. */
void log_summary(const RecordingInfo *info);

/* Adds a warning for each program whose allocations are missing from the recording. */
void diagnose_unfollowed_programs(const Recording *recording, Diagnostics *diagnostics);
