/* Makes a recording of a perf.data, through the sanitizer and builder that live records pass. */
#pragma once

#include "client/cli/options.h"
#include "client/formats/perf-data/input.h"
#include "common/recording/info.h"

/* Takes the options' binaries and kallsyms. OUTPUT must be absent or empty. INFO is fresh from
 * info_init(), and is filled in. PATH may be "-". */
int perf_import_file(const char *path, const Options *options, const char *output,
                     RecordingInfo *info, Error *error);
int perf_import(const PerfInput *input, const Options *options, const char *output,
                RecordingInfo *info, Error *error);
