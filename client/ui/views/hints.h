/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Advice on how to get better names for a profile's functions. */
#pragma once

#include "client/analysis/histogram.h"

/* Adds any advice that would help to the profile's diagnostics. HISTOGRAM is by function. */
void hints_explain_names(const Profile *profile, const Histogram *histogram);
