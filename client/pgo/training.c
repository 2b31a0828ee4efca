/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <inttypes.h>

#include "client/pgo/program.h"
#include "client/pgo/training.h"
#include "common/base/alloc.h"

#define BINARIES_LISTED 5

/* With fewer samples than this, and under a hundredth of all, the wrong binary has been named. */
#define SAMPLES_OF_WRONG_BINARY 100

/* In code without symbols, a longer range is taken for nonsense. */
#define UNNAMED_RANGE_BYTES_MAX (16 * KIB)

typedef struct ProgramAddress {
    TrainedProgram *trained; /* NULL: it is in none of the programs */
    uint64_t address;
    const Symbol *function;
} ProgramAddress;

void training_done(Training *training)
{
    VECTOR_FOREACH(trained, &training->programs) {
        counts_done(&trained->counts);
        map_free(&trained->first_runs);
    }
    vector_free(&training->programs);
    flow_done(&training->flow);
    vector_free(&training->by_object);
    vector_free(&training->samples_by_object);
}

bool training_has_branch_stacks(const Training *training)
{
    VECTOR_FOREACH(trained, &training->programs)
        if (!counts_have_branches(&trained->counts))
            return false;
    return true;
}

static TrainedProgram *find_program(Training *training, const char *identity)
{
    VECTOR_FOREACH(trained, &training->programs)
        if (streq(debug_files_identity(trained->files), identity))
            return trained;
    return NULL;
}

static ProgramAddress locate(const Training *training, uint64_t place)
{
    uint32_t id = place_object(place);
    TrainedProgram *trained = id ? training->by_object.items[id - 1] : NULL;
    uint64_t offset = place_offset(place), address = 0;

    if (!trained || !names_address_of(&training->profile->names, id, offset, &address) || !address)
        return (ProgramAddress){};
    return (ProgramAddress){ trained, address,
                             symbol_table_find(debug_files_symbols(trained->files), address) };
}

/* Only the innermost frame counts. Time in a callee or the kernel says little about how often the
 * calling line ran. */
static void add_sample(Training *training, const SegmentSample *sample)
{
    const Profile *profile = training->profile;
    uint64_t place = place_of(profile, profile->segment.nodes.items[sample->stack - 1].frame);
    uint64_t n = sample_count(sample), weight = sample->weight ?: n;
    ProgramAddress location = locate(training, place);

    VECTOR_EXTEND(&training->samples_by_object, place_object(place));
    training->samples_by_object.items[place_object(place) - 1] += n;
    if (!location.trained)
        return;

    spans_add(&location.trained->counts.samples, location.address, location.address, weight);
    location.trained->samples += n;
    location.trained->samples_without_branch_stacks +=
        profile->recording->info.totals.branch_stacks == 0 ? n : 0;
    training->samples += n;
    training->sample_weight += weight;
}

/* Hardware drops and mangles entries, and an interrupt can leave a gap. */
static void add_range(Training *training, const Span *range)
{
    ProgramAddress from = locate(training, range->from), to = locate(training, range->to);
    TrainedProgram *trained = from.trained;

    if (!trained || to.trained != trained)
        return;
    if (from.address > to.address || from.function != to.function ||
        (!from.function && to.address - from.address > UNNAMED_RANGE_BYTES_MAX)) {
        trained->bad_ranges += range->hits;
        return;
    }

    spans_add(&trained->counts.ranges, from.address, to.address, range->count);
    trained->ranges += range->hits;
    training->ranges += range->hits;
    training->range_weight += range->count;
}

static void add_branch(const Training *training, const Span *branch)
{
    ProgramAddress from = locate(training, branch->from), to = locate(training, branch->to);

    if (from.trained)
        spans_add(&from.trained->counts.branches, from.address,
                  to.trained == from.trained ? to.address : 0, branch->count);
    if (to.trained && to.trained != from.trained)
        spans_add(&to.trained->counts.branches, 0, to.address, branch->count);
}

static void add_flow(Training *training)
{
    const Spans *spans = training->flow.spans;

    VECTOR_FOREACH(range, &spans[FLOW_RANGE])
        add_range(training, range);
    VECTOR_FOREACH(branch, &spans[FLOW_BRANCH])
        add_branch(training, branch);
    VECTOR_FOREACH(reach, &spans[FLOW_REACH]) {
        uint32_t id = place_object(reach->from);
        TrainedProgram *trained = id ? training->by_object.items[id - 1] : NULL;

        if (trained) {
            trained->branch_stacks += reach->hits;
            trained->emulated_nsec += reach->count;
        }
    }
}

static void note_run(const Training *training, uint32_t frame, uint64_t time, uint64_t *first_seen)
{
    if (first_seen[frame] && first_seen[frame] <= time + 1)
        return;
    first_seen[frame] = time + 1;

    ProgramAddress location = locate(training, place_of(training->profile, frame));
    if (!location.function)
        return;

    Map *first_runs = &location.trained->first_runs;
    uint64_t known = map_get(first_runs, location.function->start);
    map_put(first_runs, location.function->start, known ? MIN(known, time + 1) : time + 1);
}

/* GCC can order functions by when they first ran. */
static void note_runs(const Training *training)
{
    const Segment *segment = &training->profile->segment;
    _cleanup_free_ uint64_t *first_seen = must_calloc(segment->frames.n + 1, sizeof *first_seen);

    VECTOR_FOREACH(sample, &segment->samples)
        if (sample->stack)
            note_run(training, segment->nodes.items[sample->stack - 1].frame, sample->time,
                     first_seen);
    VECTOR_FOREACH(stack, &segment->branch_stacks)
        for (uint32_t i = 0; i < stack->n_branches; i++)
            note_run(training, segment->branches.items[stack->first_branch + i].to, stack->time,
                     first_seen);
}

static void add_recording(Training *training)
{
    Profile *profile = training->profile;

    for (size_t i = training->by_object.n; i < profile->names.objects.n; i++) {
        const ProfileObject *object = &profile->names.objects.items[i];
        TrainedProgram *trained = find_program(training, object->identity);

        VECTOR_PUSH(&training->by_object, trained);
        if (trained)
            debug_files_try_code_at(trained->files, object->path);
    }

    while (profile_next_segment(profile)) {
        VECTOR_FOREACH(sample, &profile->segment.samples)
            if (sample->stack)
                add_sample(training, sample);
        flow_add_segment(&training->flow, profile);
        if (!selection_holds_sums(profile->selection))
            note_runs(training);
    }
}

typedef struct SumReader {
    Flow *flow;
    uint32_t object;
} SumReader;

static void add_branch_sum(const BranchSum *sum, void *userdata)
{
    const SumReader *reader = userdata;
    Span span = { sum->has_from ? place_make(reader->object, sum->from) : 0,
                  sum->has_to ? place_make(reader->object, sum->to) : 0, sum->weight, sum->hits };

    if (sum->kind < N_FLOW_KINDS)
        spans_merge(&reader->flow->spans[sum->kind], span);
}

/* A source of sums has no branch stacks in its segments, but can give their sums. */
static int add_branch_sums(Training *training, Error *error)
{
    const Profile *profile = training->profile;
    const Selection *selection = profile->selection;

    if (!selection_holds_sums(selection) || profile->info.totals.branch_stacks == 0)
        return 0;
    if (filter_detail(&selection->filter))
        return error_set(error, -EINVAL,
                         "a fleet sums the branch stacks of whole recordings, and cannot filter "
                         "them by process, thread, user, unit or cgroup");

    for (uint32_t id = 1; id <= training->by_object.n; id++) {
        const ProfileObject *object = profile_object(profile, id);
        SumReader reader = { &training->flow, id };

        if (!training->by_object.items[id - 1])
            continue;

        int r = selection->server->visit_branch_sums(selection->server, object->identity,
                                                     object->path, add_branch_sum, &reader, error);
        if (r < 0)
            return r;
    }
    return 0;
}

/* From weights, so that recordings of different rates merge rightly. */
static double scale(uint64_t hits, uint64_t weight)
{
    return COUNT_PER_HIT * (double)hits / (double)(weight ?: 1);
}

/* Appends the busiest binaries to the message. Returns CODE. */
static int list_sampled(Training *training, int code, Error *error)
{
    uint64_t *samples = training->samples_by_object.items;
    int listed = 0;

    for (; listed < BINARIES_LISTED; listed++) {
        uint32_t best = 0;

        for (uint32_t id = 1; id <= training->samples_by_object.n; id++)
            if (*profile_object(training->profile, id)->identity &&
                samples[id - 1] > (best ? samples[best - 1] : 0))
                best = id;
        if (!best)
            break;
        error_format(error, "%s%s%s (%" PRIu64 ")", error->message,
                     listed == 0 ? "; these have samples: " : ", ",
                     profile_object(training->profile, best)->path,
                     TAKE_VALUE(samples[best - 1], 0));
    }
    return error_set(error, code, "%s%s", error->message, listed ? "" : "; no binary has samples");
}

/* -ESTALE if another build of the program ran, and otherwise -ENOMSG. */
static int explain_no_samples(const Training *training, const TrainedProgram *program, Error *error)
{
    for (uint32_t id = 1; id <= training->samples_by_object.n; id++) {
        const ProfileObject *object = profile_object(training->profile, id);

        if (!streq(basename(object->path), basename(program->path)))
            continue;
        if (!*object->identity)
            return error_set(error, -ESTALE,
                             "%s ran, but had changed or gone when it was to be read, so %s cannot "
                             "be matched with it",
                             object->path, program->path);
        if (!streq(object->identity, debug_files_identity(program->files)))
            return error_set(error, -ESTALE,
                             "%s is another build than the one that ran: it has %s, not %s",
                             program->path, debug_files_identity(program->files), object->identity);
    }
    return error_set(error, -ENOMSG, "%s has no samples: it did not run, or too briefly",
                     program->path);
}

/* A program may be no more than a `main` that calls its library. */
static int check_share(Training *training, Error *error)
{
    uint64_t all = 0, own = training->samples;

    VECTOR_FOREACH(samples, &training->samples_by_object)
        all += *samples;
    VECTOR_FOREACH(trained, &training->programs)
        own = MAX(own, trained->branch_stacks);
    if (own >= SAMPLES_OF_WRONG_BINARY || own >= all / 100)
        return 0;

    error_format(error, "%s has only %" PRIu64 " of the %" PRIu64 " samples",
                 training->programs.n > 1 ? "the list of binaries" : training->programs.items->path,
                 own, all);
    return list_sampled(training, -ENOMSG, error);
}

static int open_programs(Training *training, const Words *binaries, Error *error)
{
    VECTOR_FOREACH(path, binaries) {
        DebugFiles *files;

        int r = program_open(training->profile->names.debug_search, *path, &files, error);
        if (r < 0)
            return r;
        if (!find_program(training, debug_files_identity(files)))
            VECTOR_PUSH(&training->programs, { *path, .files = files });
    }
    return training->programs.n > 0 ? 0
                                    : error_set(error, -EINVAL, "name the program with --binary");
}

int training_load(Training *training, const Words *binaries, Profile *profile, Error *error)
{
    training->profile = profile;
    int opened = open_programs(training, binaries, error);

    /* The samples of other binaries tell what else could have been meant. */
    texts_free(&profile->selection->filter.binaries);
    profile->wants_branch_stacks = true;
    profile->detail = DETAIL_LEAF | DETAIL_OFFSETS;
    flow_begin(&training->flow, profile);
    while (profile_next_recording(profile))
        add_recording(training);

    int r = profile_result(profile, error);
    if (r < 0)
        return r;
    r = add_branch_sums(training, error);
    if (r < 0)
        return r;
    if (opened < 0)
        return list_sampled(training, opened, error);

    add_flow(training);
    VECTOR_FOREACH(trained, &training->programs) {
        if (trained->samples == 0 && trained->ranges == 0)
            return list_sampled(training, explain_no_samples(training, trained, error), error);
        counts_finish(&trained->counts, scale(training->samples, training->sample_weight),
                      scale(training->ranges, training->range_weight));
    }
    return check_share(training, error);
}
