/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the binaries that a perf.data names: among those that the user gave, in perf's build-id
 * cache, or at their recorded paths. A file is accepted only if it can be the one that ran. */
#pragma once

#include "client/formats/perf-data/input.h"
#include "client/formats/perf-data/records.h"
#include "common/unwind/mapped-file.h"

/* Set `metadata`, `input` and `survey`, and zero the rest. */
typedef struct Locator {
    PerfMetadata *metadata;
    const PerfInput *input;
    PerfSurvey *survey; /* a MappedFile's times count from the survey's `first_time` */

    /* Private. */
    VECTOR(MappedFile *) given, files;
    Interner keys; /* numbered as `files` */
} Locator;

/* Adds a binary that the user named with --binary. */
int locator_add_file(Locator *locator, const char *path, Error *error);
void locator_done(Locator *locator);

/* Returns the file behind an MMAP record. The locator owns the reference. */
MappedFile *locator_find(Locator *locator, const char *path, const PerfMmap *mmap);

/* Returns the path that a file of this KIND ("elf", "vdso" or "kallsyms") would have in perf's
 * cache. Returns NULL without a build-id or without $HOME. */
char *perf_cache_path(const FileIdentity *identity, const char *kind);
