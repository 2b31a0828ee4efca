/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes a command's result to a file or to standard output. A file appears complete or not at all.
 * It replaces only a file of its own kind, so that a slip on the command line destroys no program
 * and no recording. */
#pragma once

#include <stdio.h>

#include "common/base/error.h"

typedef enum OutputKind {
    OUTPUT_OTHER,
    OUTPUT_RECORDING,
    OUTPUT_PERF_DATA,
    OUTPUT_ID, /* one line with a recording's id */
    OUTPUT_PROGRAM,
    OUTPUT_PGO,   /* a portable profile */
    OUTPUT_EMPTY, /* an empty file, which any output may replace */
} OutputKind;

/* A zeroed Output is closed. */
typedef struct Output {
    FILE *stream;
    char *temporary; /* the file behind `stream`; NULL for stdout, a pipe or a device */
    char *path;
    OutputKind kind;
} Output;

/* PATH may be NULL or "-" for standard output. Returns -EINVAL if PATH is a file of another
 * kind. */
int output_open_as(Output *output, const char *path, OutputKind kind, Error *error);

/* Calls output_open_as() with OUTPUT_OTHER. */
int output_open(Output *output, const char *path, Error *error);
int output_commit(Output *output, Error *error);

/* Closes the output, and removes its temporary file unless output_commit() has renamed it. */
void output_close(Output *output);

/* Fails if an output could not be written to PATH now. Changes nothing. PATH may be NULL. */
int output_check(const char *path, OutputKind kind, Error *error);

/* Removes what an earlier run left at PATH, if an output of this KIND could replace it. PATH may be
 * NULL. */
void output_remove(const char *path, OutputKind kind);

/* Whether PATH is written directly, without a temporary file. That is so for a pipe, a device, or a
 * name for an open descriptor, such as /dev/stdout. */
bool output_is_written_in_place(const char *path);

/* Whether two outputs would end up as one file. Either path may be NULL. */
bool outputs_collide(const char *path, const char *other);
