/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "client/analysis/comparison.h"

/* The JSON of `diff`, with the first N_ROWS changes in their present order. */
json_object *comparison_to_json(const Profile *profile, const Comparison *comparison,
                                size_t n_rows);
