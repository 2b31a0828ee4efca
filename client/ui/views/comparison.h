/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "client/analysis/comparison.h"
#include "client/ui/views/view.h"

/* Sorts the changes, the largest first, and prints them as text or JSON. */
void comparison_print(const ViewSpec *spec, const Profile *profile, Comparison *comparison,
                      FILE *out);
