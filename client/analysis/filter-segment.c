/* Takes out of a profile's current segment what its sieve does not pass. */
#include "client/analysis/profile.h"

#include "common/base/clock.h"
#include "common/base/parse.h"

enum {
    VERDICT_NONE,
    VERDICT_PASSES,
    VERDICT_FAILS,
};

static bool passes_function(Profile *profile, uint32_t function)
{
    VECTOR_EXTEND(&profile->verdicts, function);

    uint8_t *verdict = &profile->verdicts.items[function - 1];
    if (*verdict == VERDICT_NONE)
        *verdict = sieve_passes_function(&profile->selection->sieve, &profile->names, function)
                       ? VERDICT_PASSES
                       : VERDICT_FAILS;
    return *verdict == VERDICT_PASSES;
}

/* By node, from 0 for no stack. NULL if all pass. A function may be anywhere on the stack, and a
 * binary must be the one that ran. */
static bool *pass_stacks(Profile *profile)
{
    const Sieve *sieve = &profile->selection->sieve;
    const Segment *segment = &profile->segment;

    if (sieve->functions.n == 0 && sieve->binaries.n == 0)
        return NULL;

    bool *passes = must_calloc(segment->nodes.n + 1, sizeof *passes);
    _cleanup_free_ bool *by_object = must_calloc(profile->names.objects.n + 1, sizeof *by_object);

    VECTOR_FOREACH(object, &profile->object_of_binary)
        by_object[*object] = sieve_passes_object(sieve, profile_object(profile, *object));
    for (size_t id = 1; id <= segment->nodes.n; id++) {
        const SegmentNode *node = &segment->nodes.items[id - 1];

        passes[id] = sieve->functions.n == 0 || passes[node->parent] ||
                     passes_function(profile, profile_frame_function(profile, node->frame));
    }
    for (size_t id = 1; id <= segment->nodes.n; id++)
        passes[id] &= by_object[profile_frame_object(profile, segment->nodes.items[id - 1].frame)];
    return passes;
}

static bool is_within(Window window, uint64_t time)
{
    return time >= window.start && time < window.end;
}

/* A wait can be long, and keeps the part of it that is within the window. */
static bool passes_time(Window window, SegmentSample *sample)
{
    uint64_t start = sample->time - MIN(sample->time, sample->weight / NSEC_PER_USEC);

    if (!(sample->flags & SAMPLE_WAITING) ||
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
    const Sieve *sieve = &profile->selection->sieve;

    if (!profile->number_of_event[sample->event] ||
        ((sample->flags & SAMPLE_IDLE) && !sieve->keeps_idle))
        return false;
    if (!profile->passes_thread[sample->thread] || (passes_stack && !passes_stack[sample->stack]) ||
        (sieve->cpus.n > 0 && !cpu_list_has(&sieve->cpus, sample->cpu)) ||
        !passes_time(profile->window, sample)) {
        profile->n_sifted_out += sample_count(sample);
        return false;
    }
    if (profile->is_in_time)
        profile->kept_nsec += sample->weight;
    return true;
}

void profile_sift_segment(Profile *profile)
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
            totals->wait_samples -= sample->flags & SAMPLE_WAITING ? n : 0;
            totals->unattributed -= sample->thread == 0 ? n : 0;
        }
    }
    segment->samples.n = TAKE_VALUE(kept, 0);

    VECTOR_FOREACH(trace, &segment->traces)
        if (profile->passes_thread[trace->thread] && is_within(profile->window, trace->time))
            segment->traces.items[kept++] = *trace;
    totals->traces -= segment->traces.n - kept;
    segment->traces.n = kept;
}
