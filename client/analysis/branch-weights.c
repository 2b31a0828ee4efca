/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/branch-weights.h"

#include "client/analysis/branch-counts.h"

/* A taken branch takes about as long as this many instructions. */
#define INSTRUCTIONS_PER_BRANCH 8
/* An instruction stalls if it takes this many times as long as the average one. */
#define STALL_FACTOR 2
/* Each round finds stalls from the execution counts of the previous round. A third round gains half
 * a point. */
#define ROUNDS 2

#define WHOLE_SHARE 1024

/* Totals of the emulated branch stacks, in one round. */
typedef struct Census {
    Counts counts;      /* by place */
    Map time, arrivals; /* by the place at which they start */
    uint64_t all_time, all_instructions;
} Census;

uint64_t weights_runs(const BranchWeights *weights, const Profile *profile,
                      const BranchStack *branch_stack)
{
    if (!branch_stack->start)
        return branch_stack->weight / (branch_stack->n_branches ?: 1) ?: 1;

    uint64_t share =
        map_get(&weights->share_kept, place_of(profile, branch_stack->start)) ?: WHOLE_SHARE;
    uint64_t cost = branch_stack->instructions +
                    (uint64_t)INSTRUCTIONS_PER_BRANCH * (branch_stack->n_branches + 1);
    return branch_stack->weight * INSTRUCTIONS_PER_BRANCH * share / (cost * WHOLE_SHARE) ?: 1;
}

static void add_branch_stack(Census *census, const Profile *profile,
                             const BranchStack *branch_stack, uint64_t runs)
{
    uint64_t start = place_of(profile, branch_stack->start);

    map_put(&census->time, start, map_get(&census->time, start) + branch_stack->weight ?: 1);
    map_put(&census->arrivals, start, map_get(&census->arrivals, start) + 1);
    census->all_time += branch_stack->weight;
    census->all_instructions += runs * branch_stack->instructions;

    for (size_t i = branch_stack->first_branch;
         i < branch_stack->first_branch + branch_stack->n_branches; i++) {
        const SegmentBranch *branch = &profile->segment.branches.items[i];
        uint64_t end = place_of(profile, branch->from);

        if (start <= end && place_object(start) == place_object(end))
            spans_add(&census->counts.ranges, start, end, runs);
        start = place_of(profile, branch->to);
    }
}

static void find_stalls(BranchWeights *weights, const Census *census)
{
    double time_per_run = (double)census->all_time / (double)(census->all_instructions ?: 1);

    map_clear(&weights->share_kept);
    MAP_FOREACH(entry, &census->time) {
        double due = time_per_run * (double)counts_at(&census->counts, entry->key);

        /* One arrival may be chance. */
        double share = STALL_FACTOR * due / (double)entry->value +
                       1 / (double)map_get(&census->arrivals, entry->key);
        if (share < 1)
            map_put(&weights->share_kept, entry->key, (uint64_t)(share * WHOLE_SHARE) ?: 1);
    }
}

/* Returns whether there was any emulated branch stack. */
static bool run_round(BranchWeights *weights, Profile *profile)
{
    Census census = {};

    while (profile_next_recording(profile))
        while (profile->recording->info.totals.branch_stacks > 0 && profile_next_segment(profile))
            VECTOR_FOREACH(branch_stack, &profile->segment.branch_stacks)
                if (branch_stack->start)
                    add_branch_stack(&census, profile, branch_stack,
                                     weights_runs(weights, profile, branch_stack));
    profile_rewind(profile);

    counts_finish(&census.counts, 1, 1);
    find_stalls(weights, &census);
    counts_done(&census.counts);
    map_free(&census.time);
    map_free(&census.arrivals);
    return census.all_time > 0;
}

void weights_learn(BranchWeights *weights, Profile *profile)
{
    for (int round = 0; round < ROUNDS; round++)
        if (!run_round(weights, profile))
            break;
}

void weights_done(BranchWeights *weights)
{
    map_free(&weights->share_kept);
}
