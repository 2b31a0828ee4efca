/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs other programs, such as compilers. A wait status is returned as a number of zero or more. */
#pragma once

#include "client/util/format.h"

/* A pointer to a list of words that lives until the end of the block. */
#define WORDS_OF(...)                                                                              \
    (&(const Words){ (const char *[]){ __VA_ARGS__ },                                              \
                     .n = sizeof((const char *[]){ __VA_ARGS__ }) / sizeof(char *) })

/* Starts COMMAND with /dev/null as its input. For OUTPUT_FD or ERROR_FD, -1 is /dev/null too. */
int subprocess_start(const Words *command, int output_fd, int error_fd, pid_t *ret);

/* Starts COMMAND in a session of its own, with /dev/null for all three descriptors. */
int subprocess_detach(const Words *command);

/* Runs COMMAND with both of its outputs on FD, and returns its wait status. */
int subprocess_run(const Words *command, int fd);

/* Returns COMMAND's wait status, and in *RET its standard output and error. */
int subprocess_capture(const Words *command, char **ret);

/* Returns the last line that was written to the regular file FD. The caller frees it. */
char *read_last_line(int fd);

/* Returns "exited with 2" or "was killed by SIGSEGV". */
ShortText format_wait_status(int wait_status);
