/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes a profile or a comparison as one HTML page that needs no network. */
#pragma once

#include "client/analysis/comparison.h"
#include "client/debuginfo/source-files.h"

/* SOURCES says where to look for source files. If it is NULL, the page has none. */
int page_write(Profile *profile, const SourcePaths *sources, FILE *stream, Error *error);

/* Writes a page with a differential flame graph. It reads both selections again, through the
 * PROFILE that made the comparison. If one of their recordings has been deleted since, it writes
 * nothing and returns -EAGAIN. */
int page_write_comparison(const Comparison *comparison, Profile *profile, Selection *before,
                          Selection *after, FILE *stream, Error *error);
