/* Finds and reads the source files that debug info names. */
#pragma once

#include <time.h>

#include "client/cli/options.h"
#include "client/debuginfo/debuginfod.h"

typedef struct SourceFile {
    char *path; /* where it was found; NULL if it was not */
    time_t modified;
    Texts lines; /* without line ends or tabs */
} SourceFile;

/* Of --source-map and --source-dir. */
int sources_check_options(const Options *options, Error *error);

void source_file_read(const Options *options, Downloader *downloader, const char *identity,
                      const char *name, SourceFile *ret);
void source_file_done(SourceFile *file);
