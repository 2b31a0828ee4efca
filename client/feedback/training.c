#include "client/feedback/training.h"

#include <inttypes.h>

#include "client/wording.h"
#include "common/base/log.h"

/* Compilers divide counts among blocks in whole numbers. */
#define COUNT_PER_SAMPLE 100
#define SAMPLES_ENOUGH 1000
#define BINARIES_LISTED 5

void training_done(Training *training)
{
    VECTOR_FOREACH(trained, &training->programs) {
        program_free(trained->program);
        vector_free(&trained->counts);
        map_free(&trained->weights);
    }
    vector_free(&training->programs);
    profile_done(&training->profile);
    vector_free(&training->samples_by_object);
}

static TrainedProgram *find_program(Training *training, const char *identity)
{
    VECTOR_FOREACH(trained, &training->programs)
        if (streq(trained->program->binary->identity, identity))
            return trained;
    return NULL;
}

/* A binary of the current recording. */
typedef struct Place {
    TrainedProgram *trained;
    VECTOR(ProgramHeaderRow) segments;
} Place;

/* By the recording's program headers: a debug file's have lost their offsets. */
static void add_weight(Training *training, const Place *place, uint64_t offset, uint64_t weight)
{
    VECTOR_FOREACH(segment, &place->segments) {
        if (offset - segment->offset >= segment->file_size)
            continue;

        uint64_t address = offset - segment->offset + segment->address;
        Map *weights = &place->trained->weights;
        map_put(weights, address, map_get(weights, address) + weight ?: 1);
        place->trained->samples++;
        training->samples++;
        training->weight += weight;
        return;
    }
}

/* Only the innermost frame counts. Time in a callee or the kernel says little about how often the
 * calling line ran. */
static void add_segment(Training *training, const Place *places)
{
    const Segment *segment = &training->profile.segment;

    VECTOR_FOREACH(sample, &segment->samples) {
        if (!sample->stack)
            continue;

        uint32_t leaf = segment->nodes.items[sample->stack - 1].frame;
        uint32_t object = profile_frame_object(&training->profile, leaf);
        const SegmentFrame *frame = &segment->frames.items[leaf - 1];
        uint64_t start = frame->symbol ? segment->symbols.items[frame->symbol - 1].start : 0;

        VECTOR_EXTEND(&training->samples_by_object, object);
        training->samples_by_object.items[object - 1]++;
        add_weight(training, &places[frame->binary - 1], start + frame->offset,
                   sample->weight ?: 1);
    }
}

static void add_recording(Training *training)
{
    const RecordingReader *recording = training->profile.recording;
    _cleanup_free_ Place *places = must_calloc(recording->binaries.n, sizeof *places);

    VECTOR_FOREACH(header, &recording->program_headers) {
        Place *place = &places[header->binary - 1];

        place->trained =
            find_program(training, recording->binaries.items[header->binary - 1].identity);
        if (place->trained && header->type == PT_LOAD)
            VECTOR_PUSH(&place->segments, *header);
    }
    while (profile_next_segment(&training->profile))
        add_segment(training, places);
    for (size_t i = 0; i < recording->binaries.n; i++)
        vector_free(&places[i].segments);
}

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(((const AddressCount *)left)->address, ((const AddressCount *)right)->address);
}

/* From weights, so that recordings of different rates merge rightly. */
static void make_counts(const Training *training, TrainedProgram *trained)
{
    double scale = COUNT_PER_SAMPLE * (double)training->samples / (double)(training->weight ?: 1);

    MAP_FOREACH(entry, &trained->weights) {
        double count = MIN((double)entry->value * scale + 0.5, 0x1p48);
        VECTOR_PUSH(&trained->counts, { entry->key, (uint64_t)count ?: 1 });
    }
    VECTOR_SORT(&trained->counts, compare_addresses);
}

/* Appends the busiest binaries to the message. Returns CODE. */
static int list_sampled(Training *training, int code, Error *error)
{
    uint64_t *samples = training->samples_by_object.items;
    int listed = 0;

    for (; listed < BINARIES_LISTED; listed++) {
        uint32_t best = 0;

        for (uint32_t id = 1; id <= training->samples_by_object.n; id++)
            if (*profile_object(&training->profile, id)->identity &&
                samples[id - 1] > (best ? samples[best - 1] : 0))
                best = id;
        if (!best)
            break;
        error_format(error, "%s%s%s (%" PRIu64 ")", error->message,
                     listed == 0 ? "; these have samples: " : ", ",
                     profile_object(&training->profile, best)->path,
                     TAKE_VALUE(samples[best - 1], 0));
    }
    return error_set(error, code, "%s%s", error->message, listed ? "" : "; no binary has samples");
}

static int explain_no_samples(Training *training, const Program *program, Error *error)
{
    for (uint32_t id = 1; id <= training->samples_by_object.n; id++) {
        const ProfileObject *object = profile_object(&training->profile, id);

        if (streq(basename(object->path), basename(program->path)) && *object->identity &&
            !streq(object->identity, program->binary->identity))
            return error_set(error, -ESTALE,
                             "%s is another build than the one that ran: it has %s, not %s",
                             program->path, program->binary->identity, object->identity);
    }
    return error_set(error, -ENODATA, "%s has no samples: it did not run, or too briefly",
                     program->path);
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

    profile_init(&training->profile, selection);
    while (profile_next_recording(&training->profile))
        add_recording(training);

    int r = profile_result(&training->profile, error);
    if (r < 0 || opened < 0)
        return r ?: list_sampled(training, opened, error);

    VECTOR_FOREACH(trained, &training->programs) {
        if (trained->samples == 0)
            return list_sampled(training, explain_no_samples(training, trained->program, error),
                                error);
        make_counts(training, trained);
    }
    return 0;
}

static void summarize_program(const TrainedProgram *trained, uint64_t all_samples)
{
    SymbolTable *table = trained->program->symbols;
    uint64_t hit = 0, hit_bytes = 0, bytes = 0;
    const Symbol *last = NULL;

    VECTOR_FOREACH(place, &trained->counts) {
        const Symbol *symbol = symbol_table_find(table, place->address);

        if (symbol && symbol != TAKE_VALUE(last, symbol)) {
            hit++;
            hit_bytes += symbol->size;
        }
    }
    VECTOR_FOREACH(symbol, &table->symbols)
        bytes += symbol->size;

    log_info("%s: %" PRIu64 " of the %" PRIu64 " samples, in %" PRIu64
             " of its %zu functions (%s of its code)",
             trained->program->path, trained->samples, all_samples, hit, table->symbols.n,
             format_share(hit_bytes, bytes).text);
    if (trained->samples < SAMPLES_ENOUGH)
        log_warning("%s has too few samples: the compiler takes what they missed for cold, and "
                    "may make it slower; train for longer, or raise -F",
                    trained->program->path);
}

void training_summarize(Training *training)
{
    VECTOR_FOREACH(trained, &training->programs)
        summarize_program(trained, training->profile.info.totals.samples);
    log_warning("there are no branch stacks, so the counts are estimates from time; expect small "
                "gains, and measure them");
    warn_about_loss(&training->profile.info);
}
