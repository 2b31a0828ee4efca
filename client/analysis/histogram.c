/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/histogram.h"

#include "client/analysis/compiles.h"
#include "client/analysis/grouping.h"
#include "client/util/format.h"
#include "common/base/cgroup-name.h"

/* Codes for the rows of samples that lack a key. */
#define CODE_UNATTRIBUTED UINT64_MAX
#define CODE_UNKNOWN (UINT64_MAX - 1)

/* A node of a stack tree or a process tree. Its parent comes before it, and node 0 is the root. */
typedef struct Node {
    Cost cost;
    uint32_t parent, row, first_child, next_sibling;
} Node;

/* The index of the row with this code, which starts as FRESH. */
static uint32_t find_row(Histogram *histogram, uint64_t code, const HistogramRow *fresh)
{
    uint64_t position = map_get(&histogram->row_by_code, code);

    if (!position) {
        VECTOR_PUSH(&histogram->rows, *fresh);
        position = histogram->rows.n;
        histogram->rows.items[position - 1].by_event =
            must_calloc(histogram->n_events, sizeof(Costs));
        map_put(&histogram->row_by_code, code, position);
    }
    return (uint32_t)position - 1;
}

static Costs *costs_of(const Histogram *histogram, uint32_t row)
{
    return &histogram->rows.items[row].by_event[histogram->event];
}

static bool is_being_added(const Histogram *histogram, const SegmentSample *sample)
{
    return sample->event == histogram->event + 1;
}

static void add_flat(Histogram *histogram, uint64_t code, const HistogramRow *fresh, Cost cost)
{
    uint32_t row = find_row(histogram, code, fresh);

    cost_add(&costs_of(histogram, row)->self, cost);
    cost_add(&costs_of(histogram, row)->total, cost);
}

static void add_keyless(Histogram *histogram, const SegmentSample *sample)
{
    add_flat(histogram, sample->thread ? CODE_UNKNOWN : CODE_UNATTRIBUTED,
             &(HistogramRow){ .name = sample->thread ? NAME_UNKNOWN : NAME_UNATTRIBUTED },
             cost_of(sample));
}

/* On entry each node has its own cost, and on return the cost of its subtree. */
static void add_tree(Histogram *histogram, Node *nodes, uint32_t last)
{
    for (uint32_t id = 1; id <= last; id++)
        cost_add(&costs_of(histogram, nodes[id].row)->self, nodes[id].cost);
    for (uint32_t id = last; id > 0; id--) {
        Node *parent = &nodes[nodes[id].parent];

        cost_add(&parent->cost, nodes[id].cost);
        nodes[id].next_sibling = TAKE_VALUE(parent->first_child, id);
    }

    /* Only a row's outermost node on a path counts towards its total. */
    VECTOR_EXTEND(&histogram->depths, histogram->rows.n);
    for (uint32_t id = nodes[0].first_child; id;) {
        if (histogram->depths.items[nodes[id].row]++ == 0)
            cost_add(&costs_of(histogram, nodes[id].row)->total, nodes[id].cost);

        uint32_t next = nodes[id].first_child;
        for (; !next && id; id = nodes[id].parent) {
            histogram->depths.items[nodes[id].row]--;
            next = nodes[id].next_sibling;
        }
        id = next;
    }
}

static uint32_t row_of_object(Histogram *histogram, const Profile *profile, uint32_t object)
{
    const char *path = profile_object(profile, object)->path;

    if (profile->names.merging != MERGE_BUILDS)
        return find_row(histogram, object, &(HistogramRow){ .name = path, .object = object });
    return find_row(histogram, intern(&histogram->names, 0, basename(path)),
                    &(HistogramRow){ .name = basename(path), .object = object });
}

static uint32_t row_of_frame(Histogram *histogram, Profile *profile, uint32_t frame)
{
    HistogramRow fresh = { .object = profile_frame_object(profile, frame) };

    if (histogram->key == HISTOGRAM_OBJECT)
        return row_of_object(histogram, profile, fresh.object);

    fresh.function = profile_frame_function(profile, frame);
    fresh.name = names_function(&profile->names, fresh.function)->name;

    Frame place = profile_frame_place(profile, frame);
    if (histogram->key != HISTOGRAM_LINE || !place.file)
        return find_row(histogram, fresh.function, &fresh);

    /* A line can be in several functions, as with a lambda. */
    _cleanup_free_ char *name =
        must_asprintf("%s:%u", interner_text(&profile->names.files, place.file), place.line);
    uint32_t id = intern(&histogram->names, fresh.function, name);

    fresh.name = interner_text(&histogram->names, id);
    fresh.file = place.file;
    fresh.line = place.line;
    return find_row(histogram, map_key(1, id), &fresh);
}

static void add_stacks(Histogram *histogram, Profile *profile)
{
    const Segment *segment = &profile->segment;
    _cleanup_free_ Node *nodes = must_calloc(segment->nodes.n + 1, sizeof *nodes);
    _cleanup_free_ uint32_t *rows = must_calloc(segment->frames.n + 1, sizeof *rows);

    for (uint32_t frame = 1; frame <= segment->frames.n; frame++)
        rows[frame] = row_of_frame(histogram, profile, frame);
    for (uint32_t id = 1; id <= segment->nodes.n; id++) {
        nodes[id].parent = segment->nodes.items[id - 1].parent;
        nodes[id].row = rows[segment->nodes.items[id - 1].frame];
    }

    VECTOR_FOREACH(sample, &segment->samples)
        if (is_being_added(histogram, sample) && sample->stack)
            cost_add(&nodes[sample->stack].cost, cost_of(sample));
        else if (is_being_added(histogram, sample))
            add_keyless(histogram, sample);
    add_tree(histogram, nodes, (uint32_t)segment->nodes.n);
}

typedef struct LabelKey {
    const char *labels, *prefix, *suffix; /* a row's name is the label's without these two */
    EventKind event;
} LabelKey;

static const LabelKey label_keys[] = {
    [HISTOGRAM_SYSCALL] = { LABELS_OF_SYSCALLS, SYSCALL_PREFIX, "", EVENT_KIND_SYSCALLS },
    [HISTOGRAM_PATH] = { LABELS_OF_PATHS, "", "", EVENT_KIND_PATH_LOOKUPS },
    [HISTOGRAM_WAKER] = { LABELS_OF_WAKERS, WAKER_PREFIX, WAKER_SUFFIX, EVENT_KIND_WAKERS },
};

static bool is_by_label(HistogramKey key)
{
    return key < ELEMENTSOF(label_keys) && label_keys[key].labels;
}

/* Returns the id of the row's name, or zero if the frame is no label of the histogram's key. */
static uint32_t name_of_label(Histogram *histogram, const Profile *profile, uint32_t frame)
{
    const LabelKey *key = &label_keys[histogram->key];
    const Segment *segment = &profile->segment;
    uint32_t symbol = segment->frames.items[frame - 1].symbol;

    if (!symbol || !profile_frame_is_label(profile, frame) ||
        !streq(profile_object(profile, profile_frame_object(profile, frame))->path, key->labels))
        return 0;

    const char *rest =
        startswith(segment_symbol_name(segment, &segment->symbols.items[symbol - 1]), key->prefix);
    if (!rest || strlen(rest) < strlen(key->suffix))
        return 0;

    _cleanup_free_ char *name = MUST(strndup(rest, strlen(rest) - strlen(key->suffix)));
    return intern(&histogram->names, 0, name);
}

static void add_by_name(Histogram *histogram, uint32_t name, Cost cost)
{
    add_flat(histogram, name, &(HistogramRow){ .name = interner_text(&histogram->names, name) },
             cost);
}

static void add_labels(Histogram *histogram, const Profile *profile)
{
    const Segment *segment = &profile->segment;
    _cleanup_free_ uint32_t *names = must_calloc(segment->nodes.n + 1, sizeof *names);

    for (size_t id = 1; id <= segment->nodes.n; id++) {
        const SegmentNode *node = &segment->nodes.items[id - 1];

        names[id] = name_of_label(histogram, profile, node->frame) ?: names[node->parent];
    }
    VECTOR_FOREACH(sample, &segment->samples) {
        histogram->event = sample->event - 1;
        if (names[sample->stack])
            add_by_name(histogram, names[sample->stack], cost_of(sample));
        else
            add_keyless(histogram, sample);
    }
}

static void add_sources(Histogram *histogram, const Profile *profile, const Cost *by_thread)
{
    const Recording *recording = profile->recording;
    _cleanup_free_ bool *is_counted = must_calloc(recording->processes.n + 1, sizeof *is_counted);
    _cleanup_(compiles_done) Compiles compiles = {};

    compiles_find(recording, &compiles);
    for (size_t i = 0; i < recording->threads.n; i++) {
        uint32_t id = recording->threads.items[i].process,
                 usage = recording->processes.items[id - 1].usage;
        const Compile *compile = &compiles.of_process[id];
        const char *source =
            compile->source ? interner_text(&compiles.sources, compile->source) : NAME_NO_SOURCE;
        uint32_t name = intern(&histogram->names, 0, source);

        add_by_name(histogram, name, by_thread[i]);
        if (histogram->event > 0 || !profile_passes_thread(profile, i + 1) ||
            TAKE_VALUE(is_counted[id], true))
            continue;

        HistogramRow *row = &histogram->rows.items[map_get(&histogram->row_by_code, name) - 1];
        row->compiles += compile->is_compiler_proper;
        if (usage)
            row->peak_rss_bytes =
                MAX(row->peak_rss_bytes, recording->usage.items[usage - 1].usage.peak_rss_bytes);
    }
}

/* In a system-wide scope, a process has a new row in each slice and in each cgroup that it moves
 * to. */
static bool is_another_process(Histogram *histogram, const Recording *recording, uint32_t id,
                               uint32_t row)
{
    const ProcessRow *process = &recording->processes.items[id - 1];
    uint64_t key = map_key(row, process->pid);
    bool goes_on = process->started <= 0 || process_row_continues(recording, process);

    if (!process->has_uid && !process->cgroup)
        return true;
    if (goes_on && map_get(&histogram->counted, key))
        return false;
    map_put(&histogram->counted, key, 1);
    return true;
}

/* IS_COUNTED is by process. */
static void add_processes(Histogram *histogram, const Recording *recording, const Cost *by_thread,
                          bool *is_counted)
{
    uint32_t last = (uint32_t)recording->processes.n;
    _cleanup_free_ Node *nodes = must_calloc(last + 1, sizeof *nodes);

    for (uint32_t id = 1; id <= last; id++) {
        const ProcessRow *process = &recording->processes.items[id - 1];
        uint32_t name = intern(&histogram->names, 0, process->name);

        nodes[id].parent = process->parent;
        nodes[id].row = find_row(histogram, name,
                                 &(HistogramRow){ .name = interner_text(&histogram->names, name) });
    }
    for (size_t i = 0; i < recording->threads.n; i++)
        cost_add(&nodes[recording->threads.items[i].process].cost, by_thread[i]);

    for (uint32_t id = 1; id <= last; id++) {
        HistogramRow *row = &histogram->rows.items[nodes[id].row];

        if (nodes[id].cost.samples > 0 && !recording->n_summed &&
            !TAKE_VALUE(is_counted[id], true) &&
            is_another_process(histogram, recording, id, nodes[id].row))
            row->pid = row->processes++ == 0 ? recording->processes.items[id - 1].pid : 0;
    }
    add_tree(histogram, nodes, last);
}

static void add_threads(Histogram *histogram, const Recording *recording, const Cost *by_thread)
{
    for (size_t i = 0; i < recording->threads.n; i++) {
        const ThreadRow *thread = &recording->threads.items[i];
        uint32_t pid = recording->processes.items[thread->process - 1].pid;

        if (by_thread[i].samples == 0)
            continue;

        uint32_t code = intern(&histogram->names, map_key(pid, thread->tid), thread->name);
        add_flat(histogram, code,
                 &(HistogramRow){ .name = interner_text(&histogram->names, code),
                                  .pid = pid,
                                  .tid = thread->tid },
                 by_thread[i]);
    }
}

static void add_thread_names(Histogram *histogram, const Recording *recording,
                             const Cost *by_thread)
{
    for (size_t i = 0; i < recording->threads.n; i++)
        if (by_thread[i].samples > 0)
            add_by_name(histogram, intern(&histogram->names, 0, recording->threads.items[i].name),
                        by_thread[i]);
}

static char *name_origin(HistogramKey key, const ProcessRow *process)
{
    if (process_is_idle(process))
        return must_strdup(process->name);
    if (key == HISTOGRAM_USER ? !process->has_uid : !process->cgroup)
        return must_strdup(NAME_UNKNOWN);
    if (key == HISTOGRAM_USER)
        return must_strdup(format_user(process->uid).text);
    return key == HISTOGRAM_UNIT ? cgroup_name_unit(process->cgroup) ?: must_strdup("[none]")
                                 : must_strdup(process->cgroup);
}

static void add_origins(Histogram *histogram, const Recording *recording, const Cost *by_thread)
{
    for (size_t i = 0; i < recording->threads.n; i++) {
        const ProcessRow *process =
            &recording->processes.items[recording->threads.items[i].process - 1];
        bool has_uid = histogram->key == HISTOGRAM_USER && process->has_uid;
        uint64_t code = has_uid ? map_key(1, process->uid) : 0;
        HistogramRow fresh = { .has_uid = has_uid, .uid = process->uid };

        if (by_thread[i].samples == 0)
            continue;

        /* To look a user up can take a call over the network. */
        if (!has_uid || !map_get(&histogram->row_by_code, code)) {
            _cleanup_free_ char *name = name_origin(histogram->key, process);
            uint32_t id = intern(&histogram->names, 0, name);

            fresh.name = interner_text(&histogram->names, id);
            code = code ?: id;
        }
        add_flat(histogram, code, &fresh, by_thread[i]);
    }
}

static void add_to_group(Histogram *histogram, const Profile *profile)
{
    uint32_t id = intern(&histogram->names, 0,
                         grouping_name(profile->selection->grouping, &profile->recording->info));

    VECTOR_FOREACH(sample, &profile->segment.samples) {
        histogram->event = sample->event - 1;
        add_by_name(histogram, id, cost_of(sample));
    }
}

/* BY_THREAD holds a cost for each thread, for one event after another. */
static void add_segment(Histogram *histogram, Profile *profile, Cost *by_thread)
{
    if (histogram->key <= HISTOGRAM_OBJECT) {
        for (histogram->event = 0; histogram->event < histogram->n_events; histogram->event++)
            add_stacks(histogram, profile);
        return;
    }
    if (is_by_label(histogram->key)) {
        add_labels(histogram, profile);
        return;
    }
    if (histogram->key == HISTOGRAM_GROUP) {
        add_to_group(histogram, profile);
        return;
    }

    VECTOR_FOREACH(sample, &profile->segment.samples) {
        histogram->event = sample->event - 1;
        if (histogram->key == HISTOGRAM_CPU)
            add_flat(histogram, sample->cpu, &(HistogramRow){ .cpu = sample->cpu },
                     cost_of(sample));
        else if (sample->thread)
            cost_add(
                &by_thread[histogram->event * profile->recording->threads.n + sample->thread - 1],
                cost_of(sample));
        else
            add_keyless(histogram, sample);
    }
}

void histogram_begin(Profile *profile, HistogramKey key, Histogram *ret)
{
    static const Detail details[] = {
        [HISTOGRAM_FUNCTION] = DETAIL_STACK,
        [HISTOGRAM_LINE] = DETAIL_STACK,
        [HISTOGRAM_OBJECT] = DETAIL_STACK,
        [HISTOGRAM_SYSCALL] = DETAIL_STACK,
        [HISTOGRAM_PATH] = DETAIL_LEAF,
        [HISTOGRAM_WAKER] = DETAIL_STACK,
        [HISTOGRAM_SOURCE] = DETAIL_PROCESS | DETAIL_INSTANCE | DETAIL_ARGUMENTS,
        [HISTOGRAM_PROCESS] = DETAIL_PROCESS | DETAIL_ANCESTORS,
        [HISTOGRAM_THREAD] = DETAIL_THREAD,
        [HISTOGRAM_THREAD_NAME] = DETAIL_THREAD,
        [HISTOGRAM_CPU] = DETAIL_INSTANCE,
        [HISTOGRAM_USER] = DETAIL_PROCESS | DETAIL_ORIGIN,
        [HISTOGRAM_UNIT] = DETAIL_PROCESS | DETAIL_ORIGIN,
        [HISTOGRAM_CGROUP] = DETAIL_PROCESS | DETAIL_ORIGIN,
    };

    *ret = (Histogram){ .key = key };
    profile->detail = details[key];
    profile->reads_wall_time = true;
    if (is_by_label(key) && !profile->default_events)
        profile->default_events = event_traits(label_keys[key].event)->stored_name;
    profile->needs_origins = key >= HISTOGRAM_USER;
    profile->shows_inlined |= key == HISTOGRAM_LINE;
}

void histogram_add_recording(Histogram *histogram, Profile *profile)
{
    const Recording *recording = profile->recording;

    histogram->n_events = MAX(interner_count(&profile->events), 1);

    _cleanup_free_ Cost *by_thread =
        must_calloc(histogram->n_events * recording->threads.n, sizeof *by_thread);
    _cleanup_free_ bool *is_counted = must_calloc(recording->processes.n + 1, sizeof *is_counted);

    while (profile_next_segment(profile))
        add_segment(histogram, profile, by_thread);

    for (histogram->event = 0; histogram->event < histogram->n_events; histogram->event++) {
        const Cost *costs = by_thread + histogram->event * recording->threads.n;

        if (histogram->key == HISTOGRAM_PROCESS)
            add_processes(histogram, recording, costs, is_counted);
        else if (histogram->key == HISTOGRAM_SOURCE)
            add_sources(histogram, profile, costs);
        else if (histogram->key == HISTOGRAM_THREAD)
            add_threads(histogram, recording, costs);
        else if (histogram->key == HISTOGRAM_THREAD_NAME)
            add_thread_names(histogram, recording, costs);
        else if (histogram->key >= HISTOGRAM_USER)
            add_origins(histogram, recording, costs);
    }
}

/* Some functions get a qualifier only when the whole profile has been read. */
static void update_names(Histogram *histogram, const Profile *profile)
{
    VECTOR_FOREACH(row, &histogram->rows)
        if (row->function && !row->file)
            row->name = names_function(&profile->names, row->function)->name;
}

int histogram_profile(Profile *profile, HistogramKey key, Histogram *ret, Error *error)
{
    histogram_begin(profile, key, ret);
    profile->takes_several_events = true;
    while (profile_next_recording(profile))
        histogram_add_recording(ret, profile);
    update_names(ret, profile);

    VECTOR_FOREACH(row, &ret->rows)
        for (size_t i = 0; i < ret->n_events; i++)
            cost_add(&ret->all[i], row->by_event[i].self);
    histogram_drop_below(ret, 0);

    int r = profile_result(profile, error);
    if (r == 0 && is_by_label(key) && ret->rows.n == 1 &&
        streq(ret->rows.items->name, NAME_UNKNOWN))
        return error_set(error, -EINVAL, "--by: that does not apply to %s; try --event %s",
                         profile->info.event, event_traits(label_keys[key].event)->stored_name);
    return r;
}

void histogram_drop_below(Histogram *histogram, uint64_t weight)
{
    size_t kept = 0;

    VECTOR_FOREACH(row, &histogram->rows) {
        bool has_samples = false;

        for (size_t i = 0; i < histogram->n_events; i++)
            has_samples |= row->by_event[i].total.samples > 0;
        if (has_samples && row->by_event->total.weight >= weight)
            histogram->rows.items[kept++] = *row;
        else
            free(row->by_event);
    }
    histogram->rows.n = kept;
}

static int compare_names(const HistogramRow *a, const HistogramRow *b)
{
    return strcmp(a->name ?: "", b->name ?: "")
               ?: COMPARE(a->object, b->object) ?: COMPARE(a->tid, b->tid) ?: COMPARE(a->cpu, b->cpu);
}

static int compare_self(const void *left, const void *right, void *n_events)
{
    const HistogramRow *a = left, *b = right;
    int order = 0;

    for (size_t i = 0; i < *(size_t *)n_events && order == 0; i++)
        order = COMPARE(b->by_event[i].self.weight, a->by_event[i].self.weight)
                    ?: COMPARE(b->by_event[i].total.weight, a->by_event[i].total.weight);
    return order ?: compare_names(a, b);
}

static int compare_total(const void *left, const void *right, void *n_events)
{
    const HistogramRow *a = left, *b = right;
    int order = 0;

    for (size_t i = 0; i < *(size_t *)n_events && order == 0; i++)
        order = COMPARE(b->by_event[i].total.weight, a->by_event[i].total.weight)
                    ?: COMPARE(a->by_event[i].self.weight, b->by_event[i].self.weight);
    return order ?: compare_names(a, b);
}

void histogram_sort(Histogram *histogram, bool by_total)
{
    if (histogram->rows.n > 1)
        qsort_r(histogram->rows.items, histogram->rows.n, sizeof *histogram->rows.items,
                by_total ? compare_total : compare_self, &histogram->n_events);
}

void histogram_done(Histogram *histogram)
{
    VECTOR_FOREACH(row, &histogram->rows)
        free(row->by_event);
    vector_free(&histogram->rows);
    map_free(&histogram->row_by_code);
    map_free(&histogram->counted);
    interner_free(&histogram->names);
    vector_free(&histogram->depths);
}
