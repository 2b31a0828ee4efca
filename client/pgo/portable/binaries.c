/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/portable/binaries.h"

#include <unistd.h>

#include "client/util/format.h"

/* Fewer may all be in start-up code, which has no debug info. */
#define BINARY_SAMPLES_MIN 10
#define OTHERS_LISTED 4

void sampled_binaries_done(SampledBinaries *binaries)
{
    VECTOR_FOREACH(binary, &binaries->all)
        free(binary->path);
    vector_free(&binaries->all);
    *binaries = (SampledBinaries){};
}

static SampledBinary *binary_of_frame(SampledBinaries *binaries, const Profile *profile,
                                      uint32_t frame)
{
    uint32_t object = profile_frame_object(profile, frame);

    VECTOR_EXTEND(&binaries->all, object);
    return &binaries->all.items[object - 1];
}

static void count_segment(SampledBinaries *binaries, const Profile *profile)
{
    const Segment *segment = &profile->segment;

    VECTOR_FOREACH(sample, &segment->samples)
        if (sample->stack)
            binary_of_frame(binaries, profile, segment->nodes.items[sample->stack - 1].frame)
                ->samples += sample_count(sample);
    VECTOR_FOREACH(stack, &segment->branch_stacks)
        if (stack->n_branches > 0)
            binary_of_frame(binaries, profile, segment->branches.items[stack->first_branch].from)
                ->branch_stacks++;
}

/* Takes the file at PATH for the project's copy of OBJECT, if it is that and has debug info. */
static void try_copy(SampledBinary *binary, const ProfileObject *object, DebugSearch *search,
                     const char *path)
{
    _cleanup_(binary_freep) Binary *file = NULL;

    if (binary->path || binary_open(path, &file) < 0 ||
        !binary_has_identity(file, object->identity))
        return;

    binary->lacks_debug_info =
        debug_files_units(debug_search_add(search, TAKE_PTR(file)))->units.n == 0;
    if (!binary->lacks_debug_info)
        binary->path = must_strdup(path);
}

static void find_copy(SampledBinary *binary, const ProfileObject *object, DebugSearch *search,
                      const SourceTree *directory)
{
    _cleanup_(texts_free) Texts paths = {};

    if (source_tree_relative(directory, object->path) && access(object->path, F_OK) == 0) {
        try_copy(binary, object, search, object->path);
        binary->was_replaced = !binary->path && !binary->lacks_debug_info;
    }
    if (binary->path || !*object->identity)
        return;

    directory_index_find(&search->index, object->identity, &paths);
    directory_index_find(&search->index, basename(object->path), &paths);
    VECTOR_FOREACH(path, &paths)
        try_copy(binary, object, search, *path);
}

/* One binary may have run from several paths. The first gets all samples. */
static void merge_copies(SampledBinaries *binaries, const Profile *profile)
{
    _cleanup_(interner_free) Interner identities = {};
    _cleanup_(map_free) Map firsts = {};

    for (uint32_t id = 1; id <= binaries->all.n; id++) {
        const char *identity = profile_object(profile, id)->identity;
        uint32_t number = intern(&identities, *identity ? 0 : id, identity);

        if (!map_get(&firsts, number)) {
            map_put(&firsts, number, id);
            continue;
        }

        SampledBinary *first = &binaries->all.items[map_get(&firsts, number) - 1];
        first->samples += TAKE_VALUE(binaries->all.items[id - 1].samples, 0);
        first->branch_stacks += TAKE_VALUE(binaries->all.items[id - 1].branch_stacks, 0);
    }
}

static int compare_most_sampled(const void *left, const void *right)
{
    const SampledBinary *a = left, *b = right;

    return COMPARE(b->samples, a->samples) ?: strcmp(a->recorded_path, b->recorded_path);
}

int sampled_binaries_find(SampledBinaries *binaries, Profile *profile, const Words *named,
                          const SourceTree *directory, Error *error)
{
    DebugSearch *search = profile->names.debug_search;

    search->downloader.is_off = true;
    VECTOR_PUSH(&search->index.roots, must_strdup(directory->root));
    texts_free(&profile->selection->filter.binaries);
    profile->wants_branch_stacks = true;
    profile->detail = DETAIL_LEAF | DETAIL_OFFSETS;
    while (profile_next_recording(profile))
        while (profile_next_segment(profile))
            count_segment(binaries, profile);

    int r = profile_result(profile, error);
    if (r < 0)
        return r;

    merge_copies(binaries, profile);
    for (uint32_t id = 1; id <= binaries->all.n; id++) {
        SampledBinary *binary = &binaries->all.items[id - 1];
        const ProfileObject *object = profile_object(profile, id);

        binary->recorded_path = object->path;
        binaries->samples += binary->samples;
        if (MAX(binary->samples, binary->branch_stacks) < BINARY_SAMPLES_MIN)
            continue;

        VECTOR_FOREACH(path, named)
            try_copy(binary, object, search, *path);
        if (named->n == 0)
            find_copy(binary, object, search, directory);
        binaries->own_branch_stacks += binary->path ? binary->branch_stacks : 0;
    }

    /* Counts from time do not mix with those from branch stacks. */
    VECTOR_FOREACH(binary, &binaries->all) {
        if (binaries->own_branch_stacks > 0 && binary->branch_stacks < BINARY_SAMPLES_MIN)
            free(TAKE_PTR(binary->path));
        binaries->own_samples += binary->path ? binary->samples : 0;
    }
    VECTOR_SORT(&binaries->all, compare_most_sampled);
    profile_rewind(profile);
    return 0;
}

char *sampled_binaries_list_others(const SampledBinaries *binaries)
{
    _cleanup_(texts_free) Texts texts = {};
    _cleanup_vector_ Words words = {};

    VECTOR_FOREACH(binary, &binaries->all)
        if (!binary->path && binary->samples > binaries->samples / 100 && texts.n < OTHERS_LISTED)
            VECTOR_PUSH(&texts,
                        must_asprintf("%s (%s)", binary->recorded_path,
                                      format_share(binary->samples, binaries->samples).text));
    VECTOR_APPEND(&words, &texts);
    return words.n > 0 ? format_list(&words, "", " and ") : NULL;
}
