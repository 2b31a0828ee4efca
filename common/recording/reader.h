/* Reads a recording file, which may come from anyone: every id is checked before it is handed out.
 */
#pragma once

#include <stdio.h>

#include "common/base/intern.h"
#include "common/base/sql.h"
#include "common/recording/info.h"
#include "common/recording/rows.h"
#include "common/recording/segment.h"

/* The row with id N is at index N - 1. */
typedef struct RecordingReader {
    RecordingInfo info;
    VECTOR(EventRow) events;
    VECTOR(RateRow) rates;
    CountRows counts; /* the last of each event and CPU, in order of CPU */
    VECTOR(ProblemRow) problems;
    VECTOR(BinaryRow) binaries;
    VECTOR(ProgramHeaderRow) program_headers;
    VECTOR(ProcessRow) processes;
    VECTOR(ThreadRow) threads;

    /* One that stands for this many recordings has no file, but segments that it borrows. Their
     * samples are sums, and its pids and tids are zero. */
    uint64_t n_summed;
    const Segment *sums;
    size_t n_sums; /* that are left */

    /* Private. */
    void *mapping;
    size_t mapping_size;
    sqlite3 *db;
    sqlite3_stmt *blocks;
    bool has_block;
    uint64_t samples_read, branch_stacks_read;
    Interner strings;
    Buffer plain;
    Texts arguments;
} RecordingReader;

/* FD is a regular file, and can be closed afterwards. */
int reader_open(int fd, RecordingReader **ret, Error *error);
/* DATA must outlive the reader. */
int reader_open_memory(const void *data, size_t size, RecordingReader **ret, Error *error);
void reader_free(RecordingReader *reader);
DEFINE_CLEANUP(RecordingReader *, reader_free)

/* Fills in each process's arguments, which few readers have a use for. */
int reader_load_arguments(RecordingReader *reader, Error *error);

/* Of any sample. */
uint64_t reader_last_time(const RecordingReader *reader);

/* Replaces SEGMENT with the next one and returns 1, or returns 0 at the end. */
int reader_next_segment(RecordingReader *reader, Segment *segment, Error *error);

/* Writes out a file from reader_open(), with any change to the state and exit status in `info`. */
int reader_copy(const RecordingReader *reader, FILE *stream);
