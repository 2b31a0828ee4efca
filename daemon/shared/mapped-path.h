/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The places where the file behind a process's mapping can be found. A recorder looks there with
 * the owner's rights, or has profd-opener look on its behalf. */
#pragma once

#include <limits.h>
#include <stdint.h>

typedef enum FilePlace {
    PLACE_ROOT,        /* `path` in the task's root, or in the caller's if the task is zero */
    PLACE_EXECUTABLE,  /* the task's program */
    PLACE_DESCRIPTORS, /* a descriptor of the task for `path`, which has been deleted */
} FilePlace;

typedef struct MappedPath {
    FilePlace place;
    uint32_t task;
    /* For PLACE_DESCRIPTORS: the lowest number to try. Several can have one name, as memfds do. */
    uint32_t next_descriptor;
    char path[PATH_MAX];
} MappedPath;

/* Returns an O_PATH descriptor, or a negative errno. Advances `next_descriptor` only if it found a
 * descriptor with the name, so that the caller can ask for the next one. */
int mapped_path_open(MappedPath *where);
