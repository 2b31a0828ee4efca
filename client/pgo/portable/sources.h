/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The source files of a training, as they are found in the source tree. */
#pragma once

#include "client/pgo/lines.h"
#include "client/pgo/portable/code-lines.h"
#include "client/pgo/portable/source-tree.h"

typedef struct TrainedSource {
    const char *path; /* relative to the tree; of an outside file, only its name */
    bool is_outside;
    bool has_run;
    bool is_newer;   /* than the trained binaries */
    SourceCode code; /* empty unless the file is in the tree and has run */
} TrainedSource;

/* A zeroed TrainedSources is empty. */
typedef struct TrainedSources {
    VECTOR(TrainedSource) files;

    /* Private. */
    Interner paths;
    IdVector by_origin;
} TrainedSources;

/* Finds and reads the files that COUNTS has lines of. Fails if none is in the tree, or if one has
 * been edited since the programs of TRAINING were built. */
int trained_sources_load(TrainedSources *sources, const PortableCounts *counts,
                         const Training *training, SourceTree *tree, Error *error);
void trained_sources_done(TrainedSources *sources);

static inline TrainedSource *trained_source(const TrainedSources *sources, LineOrigin origin)
{
    return &sources->files.items[sources->by_origin.items[origin.path] - 1];
}
