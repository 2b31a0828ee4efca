/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the files that a perf.data names: among those that the user gave, in perf's cache, or at
 * their paths. A file counts only if it can be the one that ran. */
#pragma once

#include "client/formats/perf-data/input.h"
#include "client/formats/perf-data/records.h"
#include "common/unwind/mapped-file.h"

/* A zeroed one is empty, and needs the first three. */
typedef struct Locator {
    PerfFacts *facts;
    const PerfInput *input;
    PerfSurvey *survey; /* a file's times count from its `first_time` */

    /* Private. */
    VECTOR(MappedFile *) given, files;
    Interner keys; /* numbered as `files` */
} Locator;

int locator_give(Locator *locator, const char *path, Error *error);
void locator_done(Locator *locator);

/* The locator keeps the reference. */
MappedFile *locator_find(Locator *locator, const char *path, const PerfMmap *mmap);

/* Where perf's cache would have KIND ("elf", "vdso" or "kallsyms"). NULL without a build-id. */
char *perf_cache_path(const FileIdentity *identity, const char *kind);
