/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes a recording file. The first failure sticks: later calls do nothing, and the next commit
 * returns it, so the file keeps what its last good commit held. */
#pragma once

#include "common/recording/info.h"
#include "common/recording/rows.h"
#include "common/recording/segment.h"

typedef struct RecordingWriter RecordingWriter;

/* PATH must be absent or empty. With LIVE, others can read each commit while writing goes on. */
int writer_create(const char *path, bool live, RecordingWriter **ret);
/* Makes a live file self-contained. Call it after the last commit. */
int writer_seal(RecordingWriter *writer);
void writer_free(RecordingWriter *writer);
DEFINE_CLEANUP(RecordingWriter *, writer_free)

/* The writer_add_*() functions that return a number return the new row's id. */
uint32_t writer_add_event(RecordingWriter *writer, const EventRow *row);
void writer_add_rate(RecordingWriter *writer, const RateRow *row);
/* Unless SLOT is zero, the row replaces the last row that was added with the same SLOT. Give a slot
 * either to all of a file's counts or to none. */
void writer_add_count(RecordingWriter *writer, const CountRow *row, uint32_t slot);
void writer_add_problem(RecordingWriter *writer, const ProblemRow *row);
uint32_t writer_add_binary(RecordingWriter *writer, const BinaryRow *row);
void writer_add_program_header(RecordingWriter *writer, const ProgramHeaderRow *row);
uint32_t writer_add_process(RecordingWriter *writer, const ProcessRow *row);
uint32_t writer_add_thread(RecordingWriter *writer, const ThreadRow *row);
/* Names the frames whose offset is LATE_NAME_OFFSET + ID. The file must have the JIT's binary. */
void writer_add_late_name(RecordingWriter *writer, uint32_t id, const char *name);

/* The two update functions do nothing if ID is zero. */
void writer_update_process(RecordingWriter *writer, uint32_t id, const char *name, int64_t ended);
void writer_update_thread(RecordingWriter *writer, uint32_t id, const char *name, int64_t ended);

void writer_set_arguments(RecordingWriter *writer, uint32_t id, const Buffer *arguments);

void writer_set_directory(RecordingWriter *writer, uint32_t id, const char *directory);

/* Adds to what the process has used so far. */
void writer_add_usage(RecordingWriter *writer, const UsageRow *row);

/* Moves a process's usage to the row of its next program. */
void writer_move_usage(RecordingWriter *writer, uint32_t from, uint32_t to, bool keeps_peak);
void writer_add_history(RecordingWriter *writer, const HistoryRow *row);

/* Replaces any pause that started at the same time. */
void writer_put_pause(RecordingWriter *writer, const PauseRow *row);

/* Stores what SEGMENT has gained since the last call. */
void writer_add_block(RecordingWriter *writer, const Segment *segment);
/* The next block starts a new segment. */
void writer_end_segment(RecordingWriter *writer);

/* Makes the writer checkpoint the write-ahead log whenever it is larger than BYTES. */
void writer_limit_log(RecordingWriter *writer, uint64_t bytes);

/* Returns the size in bytes that the file will have once its write-ahead log is checkpointed. */
uint64_t writer_size(RecordingWriter *writer);

int writer_commit(RecordingWriter *writer, const RecordingInfo *info);
