/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The last stage of the pipeline: clean records in, a recording's rows and blocks out. */
#pragma once

#include "common/ingest/stack-tree.h"
#include "common/ingest/tasks.h"

typedef struct Builder Builder;

/* Keeps INFO's totals up to date. START_NSEC is the moment of info->started_usec on the records'
 * clock. */
Builder *builder_new(RecordingWriter *writer, RecordingInfo *info, const Architecture *architecture,
                     uint64_t start_nsec);
void builder_free(Builder *builder);
DEFINE_CLEANUP(Builder *, builder_free)

/* Describes the next event. Samples number them from 0. */
void builder_add_event(Builder *builder, const EventRow *event, RateRow rate);

/* For a stream that tells each sample's origin. Only tasks with samples then get rows. */
void builder_use_origins(Builder *builder);

/* Names code that is in no file. OPEN is as in a JitSource. */
void builder_use_perf_maps(Builder *builder, int (*open)(uint32_t pid, uint32_t uid));

/* Lets a batch be unwound by this many more threads. */
void builder_use_threads(Builder *builder, unsigned n_threads);

/* The records that are added between these two must stay where they are until the second, which
 * can also be called by itself. */
void builder_begin_batch(Builder *builder);
void builder_end_batch(Builder *builder);

/* FILE is what a STREAM_MMAP record maps. */
void builder_add(Builder *builder, const StreamView *view, MappedFile *file);

int builder_commit(Builder *builder);
