/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a recording file, which may come from anyone: every id is checked before it is handed
 * out. */
#pragma once

#include <stdio.h>

#include "common/base/intern.h"
#include "common/base/sql.h"
#include "common/recording/recording.h"
#include "common/recording/segment.h"

typedef struct RecordingReader {
    Recording recording;

    /* Private. */
    void *mapping;
    size_t mapping_size;
    sqlite3 *db;
    sqlite3_stmt *blocks;
    bool has_block;
    uint64_t samples_read, branch_stacks_read;
    Interner strings;
    Map late_names; /* by id: the name's id in `strings` */
    Buffer plain;
    Texts arguments;
} RecordingReader;

/* FD is a regular file, and can be closed afterwards. */
int reader_open(int fd, RecordingReader **ret, Error *error);
/* DATA must outlive the reader. */
int reader_open_memory(const void *data, size_t size, RecordingReader **ret, Error *error);
void reader_free(RecordingReader *reader);
DEFINE_CLEANUP(RecordingReader *, reader_free)

/* Loads each process's arguments, directory, usage and history, which few readers have a use for.
 */
int reader_load_process_details(RecordingReader *reader, Error *error);

/* Replaces SEGMENT with the next one and returns 1, or returns 0 at the end. */
int reader_next_segment(RecordingReader *reader, Segment *segment, Error *error);

/* Writes a copy of a file from reader_open() to STREAM, with any change that was made to the state
 * and exit status in its `info`. */
int reader_copy(const RecordingReader *reader, FILE *stream);
