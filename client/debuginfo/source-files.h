/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds and reads the source files that debug info names. */
#pragma once

#include <time.h>

#include "client/debuginfo/debuginfod.h"
#include "common/base/error.h"
#include "common/base/vector.h"

typedef struct SourceFile {
    char *path; /* where it was found; NULL if it was not */
    time_t modified;
    Texts lines; /* without line ends, and with tabs expanded */
} SourceFile;

/* Where else to look, besides the paths in the debug info. */
typedef struct SourcePaths {
    Words maps; /* each OLD=NEW */
    Words directories;
} SourcePaths;

int source_paths_check(const SourcePaths *paths, Error *error);

void source_file_read(const SourcePaths *paths, Downloader *downloader, const char *identity,
                      const char *name, SourceFile *ret);
void source_file_done(SourceFile *file);

/* Whether the file is the one at NAME itself, and has changed since TIME_USEC, unless that is zero.
 */
bool source_file_is_newer(const SourceFile *file, const char *name, uint64_t time_usec);
