/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Converts a perf.data to a recording, with the same sanitizer and builder as live records use. */
#pragma once

#include "client/formats/perf-data/input.h"
#include "common/base/vector.h"
#include "common/recording/info.h"

typedef struct ImportSpec {
    Words binaries;       /* copies of programs and libraries that ran */
    const char *kallsyms; /* a copy of the recorded kernel's /proc/kallsyms, or NULL */
    bool ignores_kernel;  /* print no note if kernel functions have no names */
} ImportSpec;

/* These write the recording to the file OUTPUT, which must be absent or empty. INFO must be fresh
 * from info_init(), and is filled in. PATH may be "-" for standard input. */
int perf_import_file(const char *path, const ImportSpec *spec, const char *output,
                     RecordingInfo *info, Error *error);
int perf_import(const PerfInput *input, const ImportSpec *spec, const char *output,
                RecordingInfo *info, Error *error);
