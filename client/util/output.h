/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where a command's result goes. A file appears whole or not at all, and replaces only one of its
 * own kind, so that a slip on the command line costs no program and no recording. */
#pragma once

#include <stdio.h>

#include "common/base/error.h"

typedef enum OutputKind {
    OUTPUT_OTHER,
    OUTPUT_RECORDING,
    OUTPUT_PERF_DATA,
    OUTPUT_ID, /* one line with a recording's id */
    OUTPUT_PROGRAM,
    OUTPUT_EMPTY, /* or absent */
} OutputKind;

/* A zeroed one is closed. */
typedef struct Output {
    FILE *stream;
    char *temporary; /* the file behind `stream`; NULL for stdout, a pipe or a device */
    char *path;
    OutputKind kind;
} Output;

/* PATH may be NULL or "-", for stdout. -EINVAL: it holds a file of another kind. */
int output_open_as(Output *output, const char *path, OutputKind kind, Error *error);

/* The same, for OUTPUT_OTHER. */
int output_open(Output *output, const char *path, Error *error);
int output_commit(Output *output, Error *error);

/* Discards what was not committed. */
void output_close(Output *output);

/* Fails if an output could not be written to PATH now. Changes nothing. Takes NULL. */
int output_check(const char *path, OutputKind kind, Error *error);

/* Removes what an earlier run left at PATH, if an output of that kind could replace it. Takes
 * NULL. */
void output_remove(const char *path, OutputKind kind);

/* A pipe, a device, or a name for an open descriptor. */
bool output_is_written_in_place(const char *path);

/* Whether two outputs would end up as one file. Takes NULL. */
bool outputs_collide(const char *path, const char *other);
