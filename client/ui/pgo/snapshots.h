/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Copies of a project's binaries from several builds. Any one set can be put in the binaries' place
 * at once, so that a command runs that build from its usual paths. Sets are numbered from 0. */
#pragma once

#include "common/base/error.h"
#include "common/base/vector.h"

typedef struct Snapshots {
    const char *directory; /* where the sets are kept, out of the way of a clean build */
    const Texts *paths;    /* of the binaries */

    /* Private. */
    size_t n_sets;
    Texts staged;     /* for each set and binary: a copy in that binary's file system */
    size_t installed; /* the set that is in place, plus 1 */
} Snapshots;

/* Copies the binaries as they are now. Returns the number of the new set. */
int snapshots_take(Snapshots *snapshots, Error *error);

/* Call this after the last build, and before snapshots_install(). */
int snapshots_stage(Snapshots *snapshots, Error *error);
void snapshots_unstage(Snapshots *snapshots);

/* Fails if a binary was replaced since the last call. */
int snapshots_install(Snapshots *snapshots, size_t set, Error *error);

/* Returns where the copy of the binary with this INDEX is kept. The caller frees the path. */
char *snapshots_path(const Snapshots *snapshots, size_t set, size_t index);

/* Removes all copies. */
void snapshots_done(Snapshots *snapshots);

/* Replaces TO with a new file that has the content and the mode of FROM. */
int copy_file(const char *from, const char *to, Error *error);
