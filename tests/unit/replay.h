/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs the recorder on a stream that a test writes: through the finder and the builder, into a
 * file, which is then read back. Each test gets a directory with the programs "one" and "two". */
#pragma once

#include "common/base/clock.h"
#include "common/ingest/builder.h"
#include "common/recording/reader.h"
#include "daemon/recorder/finder.h"
#include "tests/unit/unit.h"

#define MSEC ((int64_t)NSEC_PER_MSEC)
#define YEAR ((int64_t)NSEC_PER_SEC * 86400 * 365)
#define START_NSEC (1000000 * MSEC)

/* Above the kernel's highest pid, so that /proc has none of them. */
enum {
    SHELL = 5000001,
    CHILD,
    WORKER,
    OTHER
};

/* In both programs, function 0 is outermost and the others have only their return address. */
enum {
    START,
    MAIN,
    PARSE,
    LEX,
    N_FUNCTIONS
};
extern const char *const first_names[N_FUNCTIONS], *const later_names[N_FUNCTIONS];

typedef struct Replay {
    char directory[PATH_MAX];
    Buffer stream;
    int pipe_fd;   /* to which a test of the stream reader sends that */
    uint64_t time; /* of the last record */
    Origin origin; /* of the records that follow */

    Finder finder;
    VECTOR(MappedFile *) files; /* that the finder has found for the stream's mappings so far */
    size_t found_bytes;

    unsigned n_threads;
    RecordingInfo info;
    RecordingWriter *writer;
    Builder *builder;
    RecordingReader *reader;
    Buffer samples; /* as read back: a line for each */
    size_t n_segments;
} Replay;

/* What the finder gets when it reads the clocks. */
extern ClockReading clocks;

const char *path_of(const Replay *replay, const char *name);
/* Writes over any file of that name in place, and sees to it that its time stamps change. */
void write_program(const Replay *replay, const char *name, const char *const *names);
/* Sets the clocks to the time NOW, such that the file was changed at the time CHANGED. */
void set_clocks(const Replay *replay, const char *name, int64_t changed, int64_t now);
int set_up(void **state);
int tear_down(void **state);
/* Each record is a millisecond after the last. */
StreamRecord next_record(Replay *replay, StreamType type, uint32_t pid, uint32_t tid);
void add_name(Replay *replay, StreamType type, uint32_t pid, uint32_t tid, const char *name);
void add_fork(Replay *replay, uint32_t parent, uint32_t pid, uint32_t tid);
void add_exit(Replay *replay, uint32_t pid, uint32_t tid);
/* Maps the functions from FIRST up to END at their usual addresses. */
void add_mmap_of_part(Replay *replay, uint32_t pid, const char *name, size_t first, size_t end);
/* Two records. */
void add_exec(Replay *replay, uint32_t pid, const char *name);
void add_kernel_symbol(Replay *replay, const char *module, const char *name);
/* A sample with a copy of its stack. Both texts have a digit for each frame from the leaf on:
 * the number of a function, or of a kernel symbol. */
void add_stack(Replay *replay, uint32_t pid, uint32_t tid, const char *user, const char *kernel,
               uint32_t flags);
void add_sample(Replay *replay, uint32_t pid, uint32_t tid);
/* As the stream reader does when it comes to the records that are new. */
void find_files(Replay *replay);
void begin_recording(Replay *replay);
void build(Replay *replay, const Buffer *records, MappedFile **files);
void append_text(Buffer *out, const char *text);
void open_recording(Replay *replay);
/* Returns the samples as text. */
const char *end_recording(Replay *replay);
const char *recorded(Replay *replay);

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
