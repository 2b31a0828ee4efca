/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/branch-weights.h"

#include "client/analysis/branch-counts.h"

/* A taken branch takes about as long as this many instructions. */
#define INSTRUCTIONS_PER_BRANCH 8
/* An instruction stalls if it takes this many times as long as the average one. */
#define STALL_FACTOR 2
/* Each round finds stalls from the execution counts of the previous round. A third round adds
 * little accuracy. */
#define ROUNDS 2

#define WHOLE_SHARE 1024

/* Totals of the emulated branch stacks, in one round. */
typedef struct StallTotals {
    Counts counts;      /* by place */
    Map time, arrivals; /* by the place at which they start */
    uint64_t all_time, all_instructions;
} StallTotals;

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

static void add_branch_stack(StallTotals *totals, const Profile *profile,
                             const BranchStack *branch_stack, uint64_t runs)
{
    uint64_t start = place_of(profile, branch_stack->start);

    map_put(&totals->time, start, map_get(&totals->time, start) + branch_stack->weight ?: 1);
    map_put(&totals->arrivals, start, map_get(&totals->arrivals, start) + 1);
    totals->all_time += branch_stack->weight;
    totals->all_instructions += runs * branch_stack->instructions;

    for (size_t i = branch_stack->first_branch;
         i < branch_stack->first_branch + branch_stack->n_branches; i++) {
        const SegmentBranch *branch = &profile->segment.branches.items[i];
        uint64_t end = place_of(profile, branch->from);

        if (start <= end && place_object(start) == place_object(end))
            spans_add(&totals->counts.ranges, start, end, runs);
        start = place_of(profile, branch->to);
    }
}

static void find_stalls(BranchWeights *weights, const StallTotals *totals)
{
    double time_per_run = (double)totals->all_time / (double)(totals->all_instructions ?: 1);

    map_clear(&weights->share_kept);
    MAP_FOREACH(entry, &totals->time) {
        double due = time_per_run * (double)counts_at(&totals->counts, entry->key);

        /* One arrival may be chance. */
        double share = STALL_FACTOR * due / (double)entry->value +
                       1 / (double)map_get(&totals->arrivals, entry->key);
        if (share < 1)
            map_put(&weights->share_kept, entry->key, (uint64_t)(share * WHOLE_SHARE) ?: 1);
    }
}

/* Returns whether there was any emulated branch stack. */
static bool run_round(BranchWeights *weights, Profile *profile)
{
    StallTotals totals = {};

    while (profile_next_recording(profile))
        while (profile->recording->info.totals.branch_stacks > 0 && profile_next_segment(profile))
            VECTOR_FOREACH(branch_stack, &profile->segment.branch_stacks)
                if (branch_stack->start)
                    add_branch_stack(&totals, profile, branch_stack,
                                     weights_runs(weights, profile, branch_stack));
    profile_rewind(profile);

    counts_finish(&totals.counts, 1, 1);
    find_stalls(weights, &totals);
    counts_done(&totals.counts);
    map_free(&totals.time);
    map_free(&totals.arrivals);
    return totals.all_time > 0;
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
