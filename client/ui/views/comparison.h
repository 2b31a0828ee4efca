#pragma once

#include "client/analysis/comparison.h"

/* Sorts the changes, the largest first, and prints them as text or JSON. */
void view_comparison(const Options *options, const Profile *profile, Comparison *comparison);

/* Of all changes, in their present order. */
json_object *comparison_to_json(const Profile *profile, const Comparison *comparison,
                                size_t n_rows);
