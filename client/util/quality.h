/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Warnings about what a recording lacks. */
#pragma once

#include "client/util/diagnostics.h"
#include "common/recording/info.h"

/* Covers lost samples, cut stacks, unattributed samples and low coverage. */
void diagnose_quality(const RecordingInfo *info, Diagnostics *diagnostics);

/* Covers only lost samples and other data that is missing. */
void diagnose_loss(const RecordingInfo *info, Diagnostics *diagnostics);

/* Logs what diagnose_quality() finds. */
void warn_about_quality(const RecordingInfo *info);

/* Logs one line about a recording that has just ended, and then those warnings. */
void log_summary(const RecordingInfo *info);
