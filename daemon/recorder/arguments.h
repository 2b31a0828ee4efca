/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Masks and shortens each new program's command line. One that the sampler has not sent is read
 * from /proc, while the process is still there. */
#pragma once

#include "common/base/map.h"
#include "common/stream/records.h"

/* A zeroed one is ready. */
typedef struct ArgumentReader {
    Map wanted; /* by pid: a hash of the name that it should have */
} ArgumentReader;

/* Takes each record in turn, and may append a STREAM_ARGUMENTS to OUT, to follow it. That
 * replaces the sampler's own STREAM_ARGUMENTS. */
void arguments_take(ArgumentReader *reader, const StreamView *view, Buffer *out);
