/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes a recording of a perf.data, through the sanitizer and builder that live records pass. */
#pragma once

#include "client/formats/perf-data/input.h"
#include "common/base/vector.h"
#include "common/recording/info.h"

typedef struct ImportSpec {
    Words binaries;       /* copies of programs and libraries that ran */
    const char *kallsyms; /* a copy of the recorded kernel's, or NULL */
    bool ignores_kernel;  /* say nothing if its functions have no names */
} ImportSpec;

/* OUTPUT must be absent or empty. INFO is fresh from
 * info_init(), and is filled in. PATH may be "-". */
int perf_import_file(const char *path, const ImportSpec *spec, const char *output,
                     RecordingInfo *info, Error *error);
int perf_import(const PerfInput *input, const ImportSpec *spec, const char *output,
                RecordingInfo *info, Error *error);
