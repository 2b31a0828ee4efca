/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes a self-contained HTML report: page.html, with the profile as JSON in place of @DATA@. */
#pragma once

#include "client/analysis/comparison.h"

int page_write(Profile *profile, FILE *stream, Error *error);

/* Writes a page with a differential flame graph. It reads both selections again, through the
 * PROFILE that made the comparison. If one of their recordings has been deleted since, it writes
 * nothing and returns -EAGAIN. */
int page_write_comparison(const Comparison *comparison, Profile *profile, Selection *before,
                          Selection *after, FILE *stream, Error *error);
