/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Builds a recording from a sampler's sanitized records (common/stream/records.h): tracks tasks,
 * unwinds stacks, and writes the file's rows and blocks of samples. */
#pragma once

#include "common/ingest/stack-tree.h"
#include "common/ingest/tasks.h"

typedef struct Builder Builder;

/* The builder keeps INFO's totals up to date. START_NSEC is info->started_usec on the clock of the
 * records. */
Builder *builder_new(RecordingWriter *writer, RecordingInfo *info, const Architecture *architecture,
                     uint64_t start_nsec);
void builder_free(Builder *builder);
DEFINE_CLEANUP(Builder *, builder_free)

/* Adds the recording's next event. Samples refer to events by their order, from 0. */
void builder_add_event(Builder *builder, const EventRow *event, RateRow rate);

/* Call this if the stream gives each sample's origin (its uid and cgroup), as a system-wide one
 * does. Only tasks with samples then get rows. */
void builder_use_origins(Builder *builder);

/* Makes the builder name JIT code from perf maps and jitdumps. The arguments are as in a JitSource.
 */
void builder_use_jit_files(Builder *builder, JitOpener *open, uint64_t origin_nsec, bool is_live);

/* Looks for changes in those files. Returns when to call this again, on the clock of the records.
 */
uint64_t builder_watch_jit_files(Builder *builder);

/* Is called for the STREAM_MMAP of a known language runtime, with its layout in that process. */
typedef void RuntimeHandler(const StreamView *mapping, const RuntimeLayout *layout);
void builder_report_runtimes(Builder *builder, RuntimeHandler *handle);

/* Lets N_THREADS additional threads unwind the stacks of a batch. */
void builder_use_threads(Builder *builder, unsigned n_threads);

/* Records that are added between these two calls form a batch, and their bytes must stay in place
 * until builder_end_batch(). That function may also be called without a batch. */
void builder_begin_batch(Builder *builder);
void builder_end_batch(Builder *builder);

/* Adds one record. For a STREAM_MMAP, FILE is the file that it maps. */
void builder_add(Builder *builder, const StreamView *view, MappedFile *file);

int builder_commit(Builder *builder);
/* Makes the last commit. */
int builder_finish(Builder *builder);
