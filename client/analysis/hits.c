/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/hits.h"

#include "client/analysis/choose-function.h"
#include "client/analysis/histogram.h"
#include "common/base/log.h"

/* The count for a branch stack of the mean weight. It is large because counts are integers. */
#define COUNT_PER_BRANCH_STACK 1000

void hits_done(Hits *hits)
{
    vector_free(&hits->hits);
    vector_free(&hits->bodies);
    counts_done(&hits->paths);
    counts_done(&hits->weighted_paths);
    map_free(&hits->by_offset);
    map_free(&hits->body_by_start);
}

static void mention_same_named(const Profile *profile, uint32_t function, const uint64_t *weights)
{
    const Names *names = &profile->names;
    const ProfileFunction *chosen = names_function(names, function);

    for (uint32_t id = 1; id <= names->functions.n; id++) {
        const ProfileFunction *other = names_function(names, id);

        if (weights[id] > 0 && other->object && other->object != chosen->object &&
            streq(other->name, chosen->name)) {
            diagnose_info(profile->diagnostics,
                          "%s also has samples in a function of this name; --binary picks one",
                          names_object(names, other->object)->path);
            return;
        }
    }
}

static int find_function(Profile *profile, const char *pattern, Hits *hits, Error *error)
{
    _cleanup_(histogram_done) Histogram histogram = {};

    histogram_begin(profile, HISTOGRAM_FUNCTION, &histogram);
    while (profile_next_recording(profile))
        histogram_add_recording(&histogram, profile);

    _cleanup_free_ uint64_t *weights = must_calloc(profile->names.functions.n + 1, sizeof *weights);
    VECTOR_FOREACH(row, &histogram.rows)
        weights[row->function] = row->by_event->total.weight;

    int r = profile_result(profile, error)
                ?: choose_function(profile, pattern, weights, &hits->function, error);
    if (r == 0)
        mention_same_named(profile, hits->function, weights);
    return r;
}

static bool holds_inlined(Profile *profile, uint32_t frame, const char *pattern)
{
    size_t n;
    const Frame *places = profile_frame_places(profile, frame, &n);

    while (--n > 0)
        if (names_function_matches(&profile->names, places[n].function, pattern))
            return true;
    return false;
}

/* WEIGHTS is by function. */
static void weigh_hosts(Profile *profile, const char *pattern, Map *weights)
{
    const Segment *segment = &profile->segment;
    _cleanup_free_ uint32_t *by_frame = must_calloc(segment->frames.n + 1, sizeof *by_frame);
    _cleanup_free_ uint32_t *by_node = must_calloc(segment->nodes.n + 1, sizeof *by_node);

    for (uint32_t id = 1; id <= segment->frames.n; id++)
        if (holds_inlined(profile, id, pattern))
            by_frame[id] = profile_frame_function(profile, id);
    for (uint32_t id = 1; id <= segment->nodes.n; id++) {
        const SegmentNode *node = &segment->nodes.items[id - 1];
        by_node[id] = by_frame[node->frame] ?: by_node[node->parent];
    }
    VECTOR_FOREACH(sample, &segment->samples) {
        uint32_t host = by_node[sample->stack];

        if (host)
            map_put(weights, host, map_get(weights, host) + (sample->weight ?: 1));
    }
}

/* The function in which most of the time of an inlined one is spent, or zero. */
static uint32_t find_host(Profile *profile, const char *pattern)
{
    _cleanup_(map_free) Map weights = {};
    MapEntry best = {};

    profile_rewind(profile);
    while (profile_next_recording(profile))
        while (profile_next_segment(profile))
            weigh_hosts(profile, pattern, &weights);
    MAP_FOREACH(entry, &weights)
        if (entry->value > best.value)
            best = *entry;
    return (uint32_t)best.key;
}

static bool is_inside(const Hits *hits, Profile *profile, uint32_t frame)
{
    return frame && profile_frame_function(profile, frame) == hits->function;
}

static Body body_of(const Profile *profile, uint32_t frame)
{
    const Segment *segment = &profile->segment;
    uint32_t id = segment->frames.items[frame - 1].symbol,
             object = profile_frame_object(profile, frame);
    uint64_t offset = profile_frame_offset(profile, frame), address;

    const SegmentSymbol *stored = id ? &segment->symbols.items[id - 1] : NULL;
    Body body = stored ? (Body){ stored->start, stored->size } : (Body){};
    if (stored && *segment_symbol_name(segment, stored))
        return body;

    DebugFiles *files = names_debug_files(&profile->names, object);
    const Symbol *symbol = files && names_address_of(&profile->names, object, offset, &address)
                               ? debug_files_find_symbol(files, address)
                               : NULL;
    return symbol ? (Body){ offset - (address - symbol->start), symbol->size } : body;
}

static Hit *find_hit(Hits *hits, const Profile *profile, uint32_t frame)
{
    uint64_t offset = profile_frame_offset(profile, frame);

    if (!map_get(&hits->by_offset, offset)) {
        Body body = body_of(profile, frame);

        VECTOR_PUSH(&hits->hits, { .offset = offset });
        map_put(&hits->by_offset, offset, hits->hits.n);
        if (body.size > 0 && !map_get(&hits->body_by_start, body.start)) {
            VECTOR_PUSH(&hits->bodies, body);
            map_put(&hits->body_by_start, body.start, 1);
        }
    }
    return &hits->hits.items[map_get(&hits->by_offset, offset) - 1];
}

/* Under recursion a sample goes to the innermost call, and so counts once. */
static void add_samples(Hits *hits, Profile *profile)
{
    const Segment *segment = &profile->segment;
    _cleanup_free_ uint32_t *innermost = must_calloc(segment->nodes.n + 1, sizeof *innermost);

    for (uint32_t id = 1; id <= segment->nodes.n; id++) {
        const SegmentNode *node = &segment->nodes.items[id - 1];
        innermost[id] = is_inside(hits, profile, node->frame) ? id : innermost[node->parent];
    }
    VECTOR_FOREACH(sample, &segment->samples) {
        uint32_t id = innermost[sample->stack];

        cost_add(&hits->all, cost_of(sample));
        if (!id)
            continue;

        Hit *hit = find_hit(hits, profile, segment->nodes.items[id - 1].frame);
        *(id == sample->stack ? &hit->self : &hit->calls) += sample->weight;
        hit->samples++;
        cost_add(&hits->costs.total, cost_of(sample));
        cost_add(&hits->costs.self, id == sample->stack ? cost_of(sample) : (Cost){});
    }
}

/* A branch counts only with the range that led to it, so that both ways are seen alike. */
static void add_branch_stack(Hits *hits, Profile *profile, const BranchStack *branch_stack)
{
    uint64_t weight = MAX(branch_stack->weight, 1);
    uint32_t start = branch_stack->start;

    cost_add(&hits->branch_stacks, (Cost){ .samples = 1, .weight = weight });
    for (uint32_t i = 0; i < branch_stack->n_branches; i++) {
        const SegmentBranch *branch =
            &profile->segment.branches.items[branch_stack->first_branch + i];

        if (is_inside(hits, profile, start) && is_inside(hits, profile, branch->from)) {
            uint64_t from = profile_frame_offset(profile, start),
                     to = profile_frame_offset(profile, branch->from);

            if (from <= to) {
                spans_add(&hits->paths.ranges, from, to, 1);
                spans_add(&hits->weighted_paths.ranges, from, to, weight);
                spans_add(&hits->weighted_paths.branches, to, to, weight);
            }
        }
        start = branch->to;
    }
}

static int compare_hits(const void *left, const void *right)
{
    return COMPARE(((const Hit *)left)->offset, ((const Hit *)right)->offset);
}

static int compare_bodies(const void *left, const void *right)
{
    return COMPARE(((const Body *)left)->start, ((const Body *)right)->start);
}

int hits_read(Profile *profile, const char *pattern, Hits *ret, Error *error)
{
    *ret = (Hits){};

    int r = find_function(profile, pattern, ret, error);
    if (r == -ENOENT && (ret->function = find_host(profile, pattern)))
        diagnose_info(profile->diagnostics, "'%s' was inlined; this is %s, which holds most of it",
                      pattern, names_function(&profile->names, ret->function)->name);
    else if (r < 0)
        return r;

    /* A line of a script has the interpreter's time as its own, and the interpreter's loop has that
     * of the scripts. */
    bool is_script = frame_traits(names_function(&profile->names, ret->function)->kind)->is_script;
    profile->frames = is_script ? FRAMES_SCRIPT : FRAMES_NATIVE;
    profile_rewind(profile);
    while (profile_next_recording(profile))
        while (profile_next_segment(profile)) {
            add_samples(ret, profile);
            VECTOR_FOREACH(branch_stack, &profile->segment.branch_stacks)
                add_branch_stack(ret, profile, branch_stack);
        }

    VECTOR_SORT(&ret->hits, compare_hits);
    VECTOR_SORT(&ret->bodies, compare_bodies);
    counts_finish(&ret->paths, 1, 1);
    counts_finish(&ret->weighted_paths, 1,
                  COUNT_PER_BRANCH_STACK *
                      cost_share(ret->branch_stacks.samples, ret->branch_stacks));
    return profile_result(profile, error);
}

BranchCounts hits_count_branch(const Hits *hits, uint64_t offset)
{
    const Spans *branches = &hits->weighted_paths.branches;
    size_t after = VECTOR_UPPER_BOUND(branches, from, offset);
    BranchCounts counts = { .runs = counts_at(&hits->paths, offset),
                            .weight = counts_at(&hits->weighted_paths, offset) };

    /* The ranges and the branch were rounded apart. */
    if (after > 0 && branches->items[after - 1].from == offset)
        counts.taken_weight = MIN(branches->items[after - 1].count, counts.weight);
    return counts;
}
