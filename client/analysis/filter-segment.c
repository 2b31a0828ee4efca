/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Removes the samples and branch stacks that fail the filter from a profile's current segment. */
#include "client/analysis/profile.h"

#include "common/base/clock.h"
#include "common/base/parse.h"

enum {
    MATCH_UNKNOWN,
    MATCH_YES,
    MATCH_NO,
};

static bool passes_function(Profile *profile, uint32_t function)
{
    VECTOR_EXTEND(&profile->function_matches, function);

    uint8_t *match = &profile->function_matches.items[function - 1];
    if (*match == MATCH_UNKNOWN)
        *match = filter_passes_function(&profile->selection->filter, &profile->names, function)
                     ? MATCH_YES
                     : MATCH_NO;
    return *match == MATCH_YES;
}

/* Returns whether each stack passes, indexed by node, with 0 for no stack. Returns NULL if all
 * pass. A function may be anywhere on the stack, but a binary must hold the innermost frame, or
 * the interpreter's frame that runs it. */
static bool *pass_stacks(Profile *profile)
{
    const SampleFilter *filter = &profile->selection->filter;
    const Segment *segment = &profile->segment;

    if (filter->functions.n == 0 && filter->binaries.n == 0)
        return NULL;

    bool *passes = must_calloc(segment->nodes.n + 1, sizeof *passes);
    _cleanup_free_ bool *by_object = must_calloc(profile->names.objects.n + 1, sizeof *by_object);

    VECTOR_FOREACH(object, &profile->object_of_binary)
        by_object[*object] = filter_passes_object(filter, profile_object(profile, *object));
    for (size_t id = 1; id <= segment->nodes.n; id++) {
        const SegmentNode *node = &segment->nodes.items[id - 1];

        passes[id] = filter->functions.n == 0 || passes[node->parent] ||
                     passes_function(profile, profile_frame_function(profile, node->frame));
    }

    _cleanup_free_ bool *has_native_leaf =
        must_calloc(segment->nodes.n + 1, sizeof *has_native_leaf);
    for (size_t id = 1; id <= segment->nodes.n; id++) {
        const SegmentNode *node = &segment->nodes.items[id - 1];
        bool holds_leaf = by_object[profile_frame_object(profile, node->frame)];

        bool is_native = !profile_frame_is_script(profile, node->frame) &&
                         !profile_frame_is_label(profile, node->frame);

        has_native_leaf[id] = is_native ? holds_leaf : has_native_leaf[node->parent];
        passes[id] &= holds_leaf || has_native_leaf[id];
    }
    return passes;
}

static bool is_within(Window window, uint64_t time)
{
    return time >= window.start && time < window.end;
}

/* An off-CPU sample can span a long time, so it is clipped to the window. */
static bool passes_time(Window window, SegmentSample *sample)
{
    uint64_t start = sample->time - MIN(sample->time, sample->weight / NSEC_PER_USEC);

    if (!(sample->flags & SAMPLE_OFF_CPU) ||
        (is_within(window, start) && is_within(window, sample->time)))
        return is_within(window, sample->time);

    start = MAX(start, window.start);
    if (MIN(sample->time, window.end) <= start)
        return false;
    sample->time = MIN(sample->time, window.end);
    sample->weight = (sample->time - start) * NSEC_PER_USEC;
    return true;
}

static bool keeps_sample(Profile *profile, SegmentSample *sample, const bool *passes_stack)
{
    const SampleFilter *filter = &profile->selection->filter;

    if (!profile->number_of_event[sample->event] ||
        ((sample->flags & SAMPLE_IDLE) && !filter->keeps_idle))
        return false;
    if (!profile->passes_thread[sample->thread] || (passes_stack && !passes_stack[sample->stack]) ||
        (filter->cpus.n > 0 && !cpu_list_has(&filter->cpus, sample->cpu)) ||
        !passes_time(profile->window, sample)) {
        profile->n_filtered_out += sample_count(sample);
        return false;
    }
    cost_add(&profile->kept, cost_of(sample));
    return true;
}

void profile_filter_segment(Profile *profile)
{
    _cleanup_free_ bool *passes_stack = pass_stacks(profile);
    RecordingTotals *totals = &profile->info.totals;
    Segment *segment = &profile->segment;
    size_t kept = 0;

    VECTOR_FOREACH(sample, &segment->samples) {
        uint32_t n = sample_count(sample);

        if (sample->flags & SAMPLE_IDLE)
            totals->idle_samples -= n;
        if (keeps_sample(profile, sample, passes_stack)) {
            segment->samples.items[kept] = *sample;
            segment->samples.items[kept++].event =
                (uint16_t)profile->number_of_event[sample->event];
        } else {
            totals->samples -= n;
            totals->truncated_stacks -= sample->flags & SAMPLE_TRUNCATED ? n : 0;
            totals->guessed_stacks -= sample->flags & SAMPLE_GUESSED ? n : 0;
            totals->off_cpu_samples -= sample->flags & SAMPLE_OFF_CPU ? n : 0;
            totals->stackless_samples -= sample->flags & SAMPLE_STACKLESS ? n : 0;
            totals->unattributed -= sample->thread == 0 ? n : 0;
        }
    }
    segment->samples.n = TAKE_VALUE(kept, 0);

    VECTOR_FOREACH(branch_stack, &segment->branch_stacks)
        if (profile->passes_thread[branch_stack->thread] &&
            is_within(profile->window, branch_stack->time))
            segment->branch_stacks.items[kept++] = *branch_stack;
    totals->branch_stacks -= segment->branch_stacks.n - kept;
    segment->branch_stacks.n = kept;
}
