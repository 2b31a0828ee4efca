/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Masks and shortens each new program's command line. If the sampler has not sent the command line,
 * it is read from /proc while the process still exists. */
#pragma once

#include "common/base/map.h"
#include "common/stream/records.h"

/* A zeroed ArgumentReader is ready for use. */
typedef struct ArgumentReader {
    Map wanted; /* by pid: a hash of the name that the process should have */
} ArgumentReader;

/* Call this for each record in turn. It may append a STREAM_ARGUMENTS to OUT, which is to follow
 * that record and replaces the sampler's own STREAM_ARGUMENTS. */
void arguments_take(ArgumentReader *reader, const StreamView *view, Buffer *out);
