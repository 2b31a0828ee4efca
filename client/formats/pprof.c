/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Exports pprof's format. Concatenated protobuf messages parse as one, so each sample, location and
 * function is written as a Profile message of its own. */
#include <zlib.h>

#include "client/analysis/calltree.h"
#include "client/analysis/rounding.h"
#include "client/analysis/summary.h"
#include "client/formats/exporter.h"
#include "client/formats/pprof.pb-c.h"
#include "client/util/format.h"
#include "client/util/quality.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"

/* Each object gets a made-up range of addresses, in which the low bits are the file offset. */
#define OFFSET_BITS 40
#define TASK_LABELS_MAX 8

typedef struct PprofWriter {
    Profile *profile;
    gzFile file;
    Buffer packed;
    Interner strings; /* from index 1 */
    Interner locations;
    VECTOR(Frame) functions; /* pprof has one for each of ours in each file */
    Map function_by_place;
    Rounding rounding;
    VECTOR(uint64_t) weights; /* of each object's own samples */
    VECTOR(uint64_t) stack;
    uint64_t *location_of_frame;
} PprofWriter;

static void writer_done(PprofWriter *writer)
{
    if (writer->file)
        gzclose(writer->file);
    vector_free(&writer->packed);
    interner_free(&writer->strings);
    interner_free(&writer->locations);
    vector_free(&writer->functions);
    map_free(&writer->function_by_place);
    vector_free(&writer->weights);
    vector_free(&writer->stack);
}

/* A failure sticks, and shows at the end. */
static void put(PprofWriter *writer, const Pprof__Profile *part)
{
    VECTOR_RESERVE(&writer->packed, pprof__profile__get_packed_size(part));
    gzfwrite(writer->packed.items, 1, pprof__profile__pack(part, writer->packed.items),
             writer->file);
}

#define MESSAGE(type, kind, ...)                                                                   \
    (&(Pprof__##type){ PROTOBUF_C_MESSAGE_INIT(&pprof__##kind##__descriptor), __VA_ARGS__ })
#define PUT_ONE(writer, type, field, ...)                                                          \
    put(writer, MESSAGE(Profile, profile, .n_##field = 1,                                          \
                        .field = (Pprof__##type *[]){ MESSAGE(type, field, __VA_ARGS__) }))

static void put_string(PprofWriter *writer, const char *text)
{
    _cleanup_free_ char *valid = text_to_utf8(text);

    put(writer, MESSAGE(Profile, profile, .n_string_table = 1, .string_table = &valid));
}

static int64_t string(PprofWriter *writer, const char *text)
{
    uint32_t known = interner_count(&writer->strings),
             id = *text ? intern(&writer->strings, 0, text) : 0;

    if (id > known)
        put_string(writer, text);
    return id;
}

static uint64_t number_function(PprofWriter *writer, Frame place)
{
    uint64_t key = map_key(place.function, place.file);

    if (!map_get(&writer->function_by_place, key)) {
        VECTOR_PUSH(&writer->functions, place);
        map_put(&writer->function_by_place, key, writer->functions.n);
    }
    return map_get(&writer->function_by_place, key);
}

/* A function's name is final only when the whole profile has been read. */
static void put_functions(PprofWriter *writer)
{
    const Names *names = &writer->profile->names;

    for (uint64_t id = 1; id <= writer->functions.n; id++) {
        Frame place = writer->functions.items[id - 1];
        const ProfileFunction *function = names_function(names, place.function);
        int64_t name = string(writer, function->name);
        int64_t file = place.file ? string(writer, interner_text(&names->files, place.file)) : 0;

        PUT_ONE(writer, Function, function, .id = id, .name = name, .filename = file,
                .start_line = function->start_line);
    }
}

/* OBJECT is zero for a mark. */
static uint64_t put_location(PprofWriter *writer, uint32_t object, uint64_t offset,
                             const Frame *places, size_t n)
{
    uint32_t known = interner_count(&writer->locations);
    uint64_t address =
        (uint64_t)object << OFFSET_BITS | (offset & ((UINT64_C(1) << OFFSET_BITS) - 1));
    uint32_t id = intern(&writer->locations, address, format_id(places->function).text);
    Pprof__Line lines[INLINE_DEPTH_MAX], *pointers[INLINE_DEPTH_MAX];

    if (id <= known)
        return id;

    for (size_t i = 0; i < n; i++) {
        lines[i] = *MESSAGE(Line, line, .function_id = number_function(writer, places[i]),
                            .line = places[i].line);
        pointers[n - 1 - i] = &lines[i];
    }
    PUT_ONE(writer, Location, location, .id = id, .mapping_id = object, .address = address,
            .n_line = n, .line = pointers);
    return id;
}

static void push_mark(PprofWriter *writer, const char *name)
{
    Frame place = { .function =
                        names_add_pseudo_function(&writer->profile->names, FRAME_MARK, name) };

    VECTOR_PUSH(&writer->stack, put_location(writer, 0, 0, &place, 1));
}

static void find_stack(PprofWriter *writer, const SegmentSample *sample)
{
    Profile *profile = writer->profile;

    writer->stack.n = 0;
    for (uint32_t id = sample->stack; id; id = profile->segment.nodes.items[id - 1].parent) {
        uint32_t frame = profile->segment.nodes.items[id - 1].frame;
        size_t n;

        if (!writer->location_of_frame[frame]) {
            const Frame *places = profile_frame_places(profile, frame, &n);
            writer->location_of_frame[frame] =
                put_location(writer, profile_frame_object(profile, frame),
                             profile_frame_offset(profile, frame), places, n);
        }
        VECTOR_PUSH(&writer->stack, writer->location_of_frame[frame]);
    }
    if (!sample->stack)
        push_mark(writer, sample->thread ? NAME_UNKNOWN : NAME_UNATTRIBUTED);
    if (sample->flags & SAMPLE_TRUNCATED)
        push_mark(writer, NAME_TRUNCATED);
    if (sample->flags & SAMPLE_GUESSED)
        push_mark(writer, NAME_GUESSED);
}

typedef struct Labels {
    Pprof__Label labels[LIMIT_LABELS + TASK_LABELS_MAX], *pointers[LIMIT_LABELS + TASK_LABELS_MAX];
    size_t n;
} Labels;

static void add_label(PprofWriter *writer, Labels *labels, const char *key, const char *text,
                      int64_t number)
{
    int64_t key_index = string(writer, key), text_index = string(writer, text);

    labels->labels[labels->n] =
        *MESSAGE(Label, label, .key = key_index, .str = text_index, .num = number);
    labels->pointers[labels->n] = &labels->labels[labels->n];
    labels->n += text_index || number;
}

static void find_labels(PprofWriter *writer, const SegmentSample *sample, Labels *labels)
{
    const Recording *recording = writer->profile->recording;

    labels->n = 0;
    json_object_object_foreach(recording->info.labels, key, value)
        add_label(writer, labels, key, json_object_get_string(value), 0);
    if (writer->profile->selection->grouping &&
        !json_get_text(recording->info.labels, "host", NULL))
        add_label(writer, labels, "host", recording->info.host, 0);
    if (profile_traits(writer->profile)->has_thread_states)
        add_label(writer, labels, "state", sample_state(sample), 0);
    if (!sample->thread)
        return;

    const ThreadRow *thread = &recording->threads.items[sample->thread - 1];
    const ProcessRow *process = &recording->processes.items[thread->process - 1];
    add_label(writer, labels, "process", process->name, 0);
    add_label(writer, labels, "thread", thread->name, 0);
    add_label(writer, labels, "cgroup", process->cgroup ?: "", 0);
    add_label(writer, labels, "pid", "", process->pid);
    add_label(writer, labels, "tid", "", thread->tid);
}

static uint32_t leaf_frame(const Segment *segment, const SegmentSample *sample)
{
    return sample->stack ? segment->nodes.items[sample->stack - 1].frame : 0;
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(((const Portion *)left)->id, ((const Portion *)right)->id);
}

/* One for each run of samples that pprof cannot tell apart. Its id is the index of the last. */
static void count_runs(PprofWriter *writer, Portions *runs)
{
    Profile *profile = writer->profile;
    Segment *segment = &profile->segment;
    Cost cost = {};

    VECTOR_SORT(&segment->samples, segment_compare_samples);
    for (uint32_t i = 0; i < segment->samples.n; i++) {
        const SegmentSample *sample = &segment->samples.items[i];
        uint32_t frame = leaf_frame(segment, sample);

        cost_add(&cost, cost_of(sample));
        if (!segment_ends_run(segment, sample))
            continue;
        VECTOR_PUSH(runs, { i, frame ? profile_frame_function(profile, frame) : 0, .cost = cost });
        cost = (Cost){};
    }
    rounding_apply(&writer->rounding, runs);

    /* Neighbouring stacks are alike, and so compress better. */
    VECTOR_SORT(runs, compare_ids);
}

static void put_segment(PprofWriter *writer)
{
    const Segment *segment = &writer->profile->segment;
    _cleanup_free_ uint64_t *locations = must_calloc(segment->frames.n + 1, sizeof *locations);
    _cleanup_vector_ Portions runs = {};
    Labels labels;

    writer->location_of_frame = locations;
    VECTOR_EXTEND(&writer->weights, writer->profile->names.objects.n + 1);
    count_runs(writer, &runs);
    VECTOR_FOREACH(run, &runs) {
        const SegmentSample *sample = &segment->samples.items[run->id];
        uint32_t frame = leaf_frame(segment, sample);

        find_stack(writer, sample);
        find_labels(writer, sample, &labels);
        PUT_ONE(writer, Sample, sample, .n_location_id = writer->stack.n,
                .location_id = writer->stack.items, .n_value = 2,
                .value = (int64_t[]){ (int64_t)run->count, (int64_t)run->cost.weight },
                .n_label = labels.n, .label = labels.pointers);
        if (frame)
            writer->weights.items[profile_frame_object(writer->profile, frame)] += run->cost.weight;
    }
    writer->location_of_frame = NULL;
}

/* Names are final, or pprof would replace them with what it finds at these paths. */
static void put_mapping(PprofWriter *writer, uint32_t id)
{
    const ProfileObject *object = profile_object(writer->profile, id);
    int64_t path = string(writer, object->path),
            build_id = string(writer, build_id_of(object->identity) ?: "");

    PUT_ONE(writer, Mapping, mapping, .id = id, .memory_start = (uint64_t)id << OFFSET_BITS,
            .memory_limit = (((uint64_t)id + 1) << OFFSET_BITS) - 1, .filename = path,
            .build_id = build_id, .has_functions = true, .has_filenames = true,
            .has_line_numbers = true, .has_inline_frames = true);
}

/* pprof takes the first mapping for the main program. */
static void put_mappings(PprofWriter *writer)
{
    const Names *names = &writer->profile->names;
    uint32_t first = 0;

    VECTOR_EXTEND(&writer->weights, names->objects.n + 1);
    for (uint32_t id = 1; id <= names->objects.n; id++) {
        const char *path = names_object(names, id)->path;

        if (*path == '/' && !strstr(path, ".so") && names_object(names, id)->kind == FRAME_NATIVE &&
            (!first || writer->weights.items[id] > writer->weights.items[first]))
            first = id;
    }
    if (first)
        put_mapping(writer, first);
    for (uint32_t id = 1; id <= names->objects.n; id++)
        if (id != first)
            put_mapping(writer, id);
}

static void put_description(PprofWriter *writer)
{
    static const char *const units[] = {
        [UNIT_EVENTS] = "count", [UNIT_NANOSECONDS] = "nanoseconds", [UNIT_BYTES] = "bytes"
    };
    const Profile *profile = writer->profile;
    const RecordingInfo *info = &profile->info;
    _cleanup_free_ char *title = heading_title(profile);
    int64_t comment = string(writer, title), count = string(writer, "count");
    int64_t type = string(writer, profile_traits(profile)->sample_type ?: info->event);

    Pprof__ValueType *samples =
        MESSAGE(ValueType, value_type, .type = string(writer, "samples"), .unit = count);
    Pprof__ValueType *weight =
        MESSAGE(ValueType, value_type, .type = type,
                .unit = string(writer, units[profile_traits(profile)->unit]));
    const Cost *all = &writer->rounding.all;
    uint64_t period = all->samples > 0 ? (all->weight + all->samples / 2) / all->samples : 0;

    put(writer, MESSAGE(Profile, profile, .n_sample_type = 2,
                        .sample_type = (Pprof__ValueType *[]){ samples, weight },
                        .time_nanos = (int64_t)(info->started_usec * NSEC_PER_USEC),
                        .duration_nanos = (int64_t)(info_length_usec(info) * NSEC_PER_USEC),
                        .period_type = weight, .period = (int64_t)period, .n_comment = 1,
                        .comment = &comment, .default_sample_type = type));
}

/* Leaves the profile at its start. */
static Cost sum_profile(Profile *profile)
{
    Cost all = {};

    while (profile_next_recording(profile))
        while (profile_next_segment(profile))
            VECTOR_FOREACH(sample, &profile->segment.samples)
                cost_add(&all, cost_of(sample));
    profile_rewind(profile);
    return all;
}

int export_pprof(const ExportSpec *spec, Profile *profile, Output *output, Error *error)
{
    _cleanup_(writer_done) PprofWriter writer = { .profile = profile };

    int fd = fcntl(fileno(output->stream), F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return error_set_errno(error, "cannot write %s: %m", output->path);
    writer.file = MUST(gzdopen(fd, "wb"));
    put_string(&writer, "");

    /* A location has its inlined calls in any case. */
    profile->shows_inlined = false;
    profile->reads_wall_time = true;
    profile->detail = DETAIL_ALL & ~(DETAIL_INSTANCE | DETAIL_ANCESTORS);
    writer.rounding.all = sum_profile(profile);
    while (profile_next_recording(profile))
        while (profile_next_segment(profile))
            put_segment(&writer);

    int r = profile_result(profile, error);
    if (r < 0)
        return r;

    put_functions(&writer);
    put_mappings(&writer);
    put_description(&writer);
    gzerror(writer.file, &r);
    if (gzclose(TAKE_PTR(writer.file)) != Z_OK || r != Z_OK)
        return error_set_errno(error, "cannot write %s: %m", output->path);
    diagnose_quality(&profile->info, profile->diagnostics);
    return 0;
}
