/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Helpers for descriptors, files and directories. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/macro.h"

/* Closes *FD if it is open, sets it to -1 and keeps errno. */
void closep(int *fd);
#define _cleanup_close_ _cleanup_(closep)

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)

/* Reads FD to its end and appends a NUL, which *RET_SIZE (optional) does not count. */
int read_all(int fd, char **ret, size_t *ret_size);
int read_file_at(int dir_fd, const char *path, char **ret);
/* Reads a file that holds one integer, as in /proc/sys. Returns FALLBACK if it cannot be read. */
long read_integer_file(const char *path, long fallback);

/* Opens a regular file that is not empty, for reading. Anything else is left unopened, since even
 * opening a device can have an effect. Returns the descriptor. */
int open_regular_file(const char *path);

int write_all(int fd, const void *data, size_t size);

/* Like mkdir -p. Parents get mode 0755. */
int make_directories(const char *path, mode_t mode);

/* Opens a directory for listing, without following a final link. Sets errno on failure. */
DIR *open_directory_at(int dir_fd, const char *path);
/* Returns the name of the next entry other than "." and "..", or NULL at the end. */
const char *directory_next(DIR *directory);

/* Creates a sealed memfd that holds DATA, and returns its descriptor. */
int sealed_file_create(const char *name, const void *data, size_t size);

/* Fills closed standard descriptors, so that no file or socket is mistaken for one. The fillers
 * close on exec. */
void reserve_standard_descriptors(void);

/* Whether both paths lead to the same inode. Returns false if PATH is NULL. */
bool is_same_file(const char *path, const char *other);
