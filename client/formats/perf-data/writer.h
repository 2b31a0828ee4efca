/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes a perf.data that perf 6.1 and the oldest converters in use all accept: a seekable file,
 * with a short perf_event_attr and no sample_id trailers. The caller must check the stream for
 * write errors. */
#pragma once

#include <stdio.h>

#include "client/formats/perf-data/format.h"
#include "common/base/vector.h"
#include "common/recording/info.h"

typedef struct NamedAttr {
    struct perf_event_attr attr;
    char *name;
} NamedAttr;

/* Set `stream`, and zero the rest. */
typedef struct PerfWriter {
    FILE *stream;
    VECTOR(NamedAttr) events; /* their ids count from 1 */

    /* Private. */
    PerfHeader header;
    Buffer build_ids;
} PerfWriter;

/* Fill in `events`, call perf_writer_begin(), add the records, and call perf_writer_end(). */
void perf_writer_begin(PerfWriter *writer);
int perf_writer_end(PerfWriter *writer, const RecordingInfo *info);
void perf_writer_done(PerfWriter *writer);

/* Writes a record that consists of BODY and then TEXT, which may be NULL. SIZE must be a multiple
 * of 8. */
void perf_writer_add(PerfWriter *writer, uint32_t type, uint16_t misc, const void *body,
                     size_t size, const char *text);
/* Does nothing unless IDENTITY is a build-id that perf has room for. */
void perf_writer_add_build_id(PerfWriter *writer, const char *path, const char *identity,
                              bool in_kernel);
