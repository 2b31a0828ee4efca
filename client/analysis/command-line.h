/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a recorded process's command line, and formats it for display. The caller frees each result
 * that is not const. */
#pragma once

#include "common/recording/rows.h"

#define ARGUMENTS_FOREACH(word, process)                                                           \
    for (const char *word = (process)->arguments;                                                  \
         word && word < (process)->arguments + (process)->arguments_size;                          \
         word += strlen(word) + 1)

/* Returns the full command line, quoted for a shell, or NULL if it was not recorded. */
char *command_line_format(const ProcessRow *process);

/* Returns a short title, such as "cc1 parser.c", "ld -o prog" or "sleep 5". A compiler's full
 * command line would hide which file it is working on. */
char *command_line_title(const ProcessRow *process);

/* These return a word of the command line, or NULL. The program's name has INDEX 0. *RET_N is the
 * number of words that name a source file, of which the first is returned. */
const char *command_line_argument(const ProcessRow *process, size_t index);
const char *command_line_source(const ProcessRow *process, size_t *ret_n);

/* Returns the file that WORD names, without "." and "..". It is absolute if the process's directory
 * is known. */
char *command_line_path(const ProcessRow *process, const char *word);

/* Returns the path of the file that a compiler, a linker or an archiver writes, or NULL. */
char *command_line_output(const ProcessRow *process);

#define JOBS_UNLIMITED UINT32_MAX

/* Returns the value of the last -j or --jobs, JOBS_UNLIMITED for one without a value, or zero. */
uint32_t command_line_jobs(const ProcessRow *process);
