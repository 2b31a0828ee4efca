/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The builds that `pgo optimize` compares. */
#pragma once

#include "client/ui/pgo/project.h"
#include "client/ui/pgo/snapshots.h"

typedef struct Candidate {
    const char *name;
    const Trainer *trainer; /* whose profile it uses; NULL for the plain build */
    const char *flag;       /* one more, or NULL */
    bool is_bolted;
    bool changes_semantics; /* so it is only advised, never recommended */
    size_t snapshot;
} Candidate;

typedef struct Candidates {
    /* Those that were built and have passed the test: the plain build first, and then the simpler
     * before the more involved. */
    VECTOR(Candidate) list;
    Snapshots snapshots;

    /* Private. */
    Project *project;
    Trainer first, second;
    char *first_path, *second_path;
    bool is_tree_broken;
} Candidates;

/* A candidate that fails is left out with a warning, unless it is the plain build. */
int candidates_build(Candidates *candidates, Project *project, Error *error);
void candidates_done(Candidates *candidates);

/* Returns the candidate's flags, on one line. Its converted profile goes into DIRECTORY. */
int candidate_flags(const Project *project, const Candidate *candidate, const char *directory,
                    char **ret, Error *error);
