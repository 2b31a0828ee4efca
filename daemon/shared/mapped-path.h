/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The places where the file behind a process's mapping can be found. A recorder looks there with
 * the owner's rights, or has profd-opener look on its behalf. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

/* A search of a task's descriptors ends after this many. */
#define SEARCHED_DESCRIPTORS_MAX 1024
/* The kernel appends this to the path of a file that has been deleted. */
#define DELETED_SUFFIX " (deleted)"

typedef enum FilePlace {
    PLACE_ROOT,        /* `path` in the task's root, or in the caller's if the task is zero */
    PLACE_EXECUTABLE,  /* the task's program */
    PLACE_DESCRIPTORS, /* the task's first descriptor for `path`, which has been deleted */
} FilePlace;

typedef struct MappedPath {
    FilePlace place;
    uint32_t task;
    char path[PATH_MAX];
} MappedPath;

/* Returns an O_PATH descriptor, or a negative errno. */
int mapped_path_open(const MappedPath *where);

/* DIRECTORY_FD is a task's /proc/PID/fd, and NAME an entry of it. PATH lacks DELETED_SUFFIX. */
bool descriptor_is_for_deleted_path(int directory_fd, const char *name, const char *path);
