#include "client/pgo/training.h"

#include "client/fleet/spans.h"
#include "client/pgo/diagnostics.h"

/* For a sample or range of average weight. Compilers divide counts in whole numbers. */
#define COUNT_PER_HIT 100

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
        program_free(trained->program);
        counts_done(&trained->counts);
    }
    vector_free(&training->programs);
    profile_done(&training->profile);
    flow_done(&training->flow);
    vector_free(&training->by_object);
    vector_free(&training->samples_by_object);
}

static TrainedProgram *find_program(Training *training, const char *identity)
{
    VECTOR_FOREACH(trained, &training->programs)
        if (streq(trained->program->binary->identity, identity))
            return trained;
    return NULL;
}

/* By the recordings' program headers, as a debug file's have lost their offsets. They have none for
 * a binary that they could not read. */
static ProgramAddress locate(const Training *training, uint64_t place)
{
    uint32_t id = place_object(place);
    TrainedProgram *trained = id ? training->by_object.items[id - 1] : NULL;
    uint64_t offset = place_offset(place), address = 0;

    if (!trained)
        return (ProgramAddress){};

    if (profile_object(&training->profile, id)->segments.n == 0)
        binary_address_of(trained->program->binary, offset, &address);
    else
        names_address_of(&training->profile.names, id, offset, &address);
    return address ? (ProgramAddress){ trained, address,
                                       symbol_table_find(trained->program->symbols, address) }
                   : (ProgramAddress){};
}

/* Only the innermost frame counts. Time in a callee or the kernel says little about how often the
 * calling line ran. */
static void add_sample(Training *training, const SegmentSample *sample)
{
    const Profile *profile = &training->profile;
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

static void add_recording(Training *training)
{
    Profile *profile = &training->profile;

    for (size_t i = training->by_object.n; i < profile->names.objects.n; i++)
        VECTOR_PUSH(&training->by_object,
                    find_program(training, profile->names.objects.items[i].identity));

    while (profile_next_segment(profile)) {
        VECTOR_FOREACH(sample, &profile->segment.samples)
            if (sample->stack)
                add_sample(training, sample);
        flow_add_segment(&training->flow, profile);
    }
}

static int add_fleet(Training *training, const Selection *selection, Error *error)
{
    const Profile *profile = &training->profile;

    if (!selection->fleet || profile->info.totals.branch_stacks == 0)
        return 0;
    if (filter_detail(&selection->filter))
        return error_set(error, -EINVAL,
                         "a fleet sums the branch stacks of whole recordings, and cannot filter "
                         "them by process, thread, user, unit or cgroup");

    int r = fleet_check_spans(selection->fleet, error);
    for (uint32_t id = 1; r == 0 && id <= training->by_object.n; id++)
        if (training->by_object.items[id - 1])
            r = fleet_add_flow(selection->fleet, profile_object(profile, id), id, &training->flow,
                               error);
    return r;
}

/* From weights, so that recordings of different rates merge rightly. */
static double scale(uint64_t hits, uint64_t weight)
{
    return COUNT_PER_HIT * (double)hits / (double)(weight ?: 1);
}

static int open_programs(Training *training, const Options *options, Error *error)
{
    VECTOR_FOREACH(path, &options->binaries) {
        _cleanup_(program_freep) Program *program = NULL;

        int r = program_open(*path, &program, error);
        if (r < 0)
            return r;
        if (!find_program(training, program->binary->identity))
            VECTOR_PUSH(&training->programs, { .program = TAKE_PTR(program) });
    }
    return training->programs.n > 0 ? 0
                                    : error_set(error, -EINVAL, "name the program with --binary");
}

int training_load(Training *training, const Options *options, Selection *selection, Error *error)
{
    int opened = open_programs(training, options, error);

    /* The samples of other binaries tell what else could have been meant. */
    texts_free(&selection->filter.binaries);
    profile_init(&training->profile, selection);
    training->profile.wants_branch_stacks = true;
    training->profile.detail = DETAIL_LEAF | DETAIL_OFFSETS;
    flow_begin(&training->flow, &training->profile);
    while (profile_next_recording(&training->profile))
        add_recording(training);

    int r = profile_result(&training->profile, error) ?: add_fleet(training, selection, error);
    if (r < 0 || opened < 0)
        return r ?: training_list_sampled(training, opened, error);

    add_flow(training);
    VECTOR_FOREACH(trained, &training->programs) {
        if (trained->samples == 0 && trained->ranges == 0)
            return training_list_sampled(
                training, training_explain_no_samples(training, trained->program, error), error);
        counts_finish(&trained->counts, scale(training->samples, training->sample_weight),
                      scale(training->ranges, training->range_weight));
    }
    return 0;
}
