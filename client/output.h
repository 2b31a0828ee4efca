/* Where a command's result goes. A file appears whole or not at all. */
#pragma once

#include <stdio.h>

#include "common/base/error.h"

/* A zeroed one is closed. */
typedef struct Output {
    FILE *stream;
    char *temporary; /* the file behind `stream`; NULL for stdout, a pipe or a device */
    char *path;
} Output;

/* PATH may be NULL or "-", for stdout. */
int output_open(Output *output, const char *path, Error *error);
int output_commit(Output *output, Error *error);
/* Discards what was not committed. */
void output_close(Output *output);

/* Removes what an earlier run left at PATH, unless that is a pipe or a device. Takes NULL. */
void output_remove(const char *path);

/* A pipe, a device, or a name for an open descriptor. */
bool output_is_written_in_place(const char *path);

/* Opening one to try it would end its reader's input. */
bool output_is_pipe(const char *path);

/* Guards against a slip on the command line. Takes NULL. */
int output_protect_elf(const char *path, Error *error);
