/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds which of the sampled binaries belong to the project that is being trained. */
#pragma once

#include "client/analysis/profile.h"
#include "client/pgo/portable/source-tree.h"

typedef struct SampledBinary {
    const char *recorded_path; /* valid as long as the profile is */
    char *path;                /* the project's copy; NULL if it has none that can be used */
    bool lacks_debug_info, was_replaced;
    uint64_t samples, branch_stacks;
} SampledBinary;

/* A zeroed SampledBinaries is empty. */
typedef struct SampledBinaries {
    VECTOR(SampledBinary) all; /* the most sampled first */
    uint64_t samples, own_samples;
    uint64_t own_branch_stacks;
} SampledBinaries;

/* Reads PROFILE, and rewinds it. The project's binaries are those NAMED. If none is, they are those
 * below DIRECTORY or a --debug-dir, wherever they ran from. */
int sampled_binaries_find(SampledBinaries *binaries, Profile *profile, const Words *named,
                          const SourceTree *directory, Error *error);
void sampled_binaries_done(SampledBinaries *binaries);

/* Branch stacks are what counts, where there are any. */
static inline uint64_t sampled_binaries_usable(const SampledBinaries *binaries)
{
    return binaries->own_branch_stacks ?: binaries->own_samples;
}

/* Lists the most sampled binaries that are not the project's, with their shares. Returns NULL if
 * there is none. The caller frees the text. */
char *sampled_binaries_list_others(const SampledBinaries *binaries);
