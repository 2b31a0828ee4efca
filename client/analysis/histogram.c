#include "client/analysis/histogram.h"

#include "client/analysis/grouping.h"
#include "client/util/format.h"
#include "common/base/cgroup-name.h"

/* Codes for the rows of samples that lack a key. */
#define CODE_UNATTRIBUTED UINT64_MAX
#define CODE_UNKNOWN (UINT64_MAX - 1)

/* A node of a stack tree or a process tree. Its parent comes before it, and node 0 is the root. */
typedef struct Node {
    Amount amount;
    uint32_t parent, row, first_child, next_sibling;
} Node;

/* The index of the row with this code, which starts as FRESH. */
static uint32_t find_row(Tally *tally, uint64_t code, const TallyRow *fresh)
{
    uint64_t position = map_get(&tally->row_by_code, code);

    if (!position) {
        VECTOR_PUSH(&tally->rows, *fresh);
        position = tally->rows.n;
        tally->rows.items[position - 1].by_event = must_calloc(tally->n_events, sizeof(Amounts));
        map_put(&tally->row_by_code, code, position);
    }
    return (uint32_t)position - 1;
}

static Amounts *amounts_of(const Tally *tally, uint32_t row)
{
    return &tally->rows.items[row].by_event[tally->event];
}

static bool is_being_added(const Tally *tally, const SegmentSample *sample)
{
    return sample->event == tally->event + 1;
}

static void add_flat(Tally *tally, uint64_t code, const TallyRow *fresh, Amount amount)
{
    uint32_t row = find_row(tally, code, fresh);

    amount_add(&amounts_of(tally, row)->self, amount);
    amount_add(&amounts_of(tally, row)->total, amount);
}

static void add_keyless(Tally *tally, const SegmentSample *sample)
{
    add_flat(tally, sample->thread ? CODE_UNKNOWN : CODE_UNATTRIBUTED,
             &(TallyRow){ .name = sample->thread ? NAME_UNKNOWN : NAME_UNATTRIBUTED },
             amount_of(sample));
}

/* Takes each node's own amount, and leaves it that of its subtree. */
static void add_tree(Tally *tally, Node *nodes, uint32_t last)
{
    for (uint32_t id = 1; id <= last; id++)
        amount_add(&amounts_of(tally, nodes[id].row)->self, nodes[id].amount);
    for (uint32_t id = last; id > 0; id--) {
        Node *parent = &nodes[nodes[id].parent];

        amount_add(&parent->amount, nodes[id].amount);
        nodes[id].next_sibling = TAKE_VALUE(parent->first_child, id);
    }

    /* Only a row's outermost node on a path counts towards its total. */
    VECTOR_EXTEND(&tally->depths, tally->rows.n);
    for (uint32_t id = nodes[0].first_child; id;) {
        if (tally->depths.items[nodes[id].row]++ == 0)
            amount_add(&amounts_of(tally, nodes[id].row)->total, nodes[id].amount);

        uint32_t next = nodes[id].first_child;
        for (; !next && id; id = nodes[id].parent) {
            tally->depths.items[nodes[id].row]--;
            next = nodes[id].next_sibling;
        }
        id = next;
    }
}

static uint32_t row_of_object(Tally *tally, const Profile *profile, uint32_t object)
{
    const char *path = profile_object(profile, object)->path;

    if (profile->names.merging != MERGE_BUILDS)
        return find_row(tally, object, &(TallyRow){ .name = path, .object = object });
    return find_row(tally, intern(&tally->names, 0, basename(path)),
                    &(TallyRow){ .name = basename(path), .object = object });
}

static uint32_t row_of_frame(Tally *tally, Profile *profile, uint32_t frame)
{
    TallyRow fresh = { .object = profile_frame_object(profile, frame) };

    if (tally->key == TALLY_OBJECT)
        return row_of_object(tally, profile, fresh.object);

    fresh.function = profile_frame_function(profile, frame);
    fresh.name = names_function(&profile->names, fresh.function)->name;

    CodePlace place = profile_frame_place(profile, frame);
    if (tally->key != TALLY_LINE || !place.file)
        return find_row(tally, fresh.function, &fresh);

    /* A line can be in several functions, as with a lambda. */
    _cleanup_free_ char *name =
        must_asprintf("%s:%u", interner_text(&profile->names.files, place.file), place.line);
    uint32_t id = intern(&tally->names, fresh.function, name);

    fresh.name = interner_text(&tally->names, id);
    fresh.file = place.file;
    fresh.line = place.line;
    return find_row(tally, map_key(1, id), &fresh);
}

static void add_stacks(Tally *tally, Profile *profile)
{
    const Segment *segment = &profile->segment;
    _cleanup_free_ Node *nodes = must_calloc(segment->nodes.n + 1, sizeof *nodes);
    _cleanup_free_ uint32_t *rows = must_calloc(segment->frames.n + 1, sizeof *rows);

    for (uint32_t frame = 1; frame <= segment->frames.n; frame++)
        rows[frame] = row_of_frame(tally, profile, frame);
    for (uint32_t id = 1; id <= segment->nodes.n; id++) {
        nodes[id].parent = segment->nodes.items[id - 1].parent;
        nodes[id].row = rows[segment->nodes.items[id - 1].frame];
    }

    VECTOR_FOREACH(sample, &segment->samples)
        if (is_being_added(tally, sample) && sample->stack)
            amount_add(&nodes[sample->stack].amount, amount_of(sample));
        else if (is_being_added(tally, sample))
            add_keyless(tally, sample);
    add_tree(tally, nodes, (uint32_t)segment->nodes.n);
}

/* In a wide scope, a process has a new row in each slice and in each cgroup that it moves to. */
static bool is_another_process(Tally *tally, const RecordingReader *recording, uint32_t id,
                               uint32_t row)
{
    const ProcessRow *process = &recording->processes.items[id - 1];
    uint64_t key = map_key(row, process->pid);
    bool goes_on =
        process->started <= 0 ||
        (process->parent && recording->processes.items[process->parent - 1].pid == process->pid);

    if (!process->has_uid && !process->cgroup)
        return true;
    if (goes_on && map_get(&tally->counted, key))
        return false;
    map_put(&tally->counted, key, 1);
    return true;
}

/* IS_COUNTED is by process. */
static void add_processes(Tally *tally, const RecordingReader *recording, const Amount *by_thread,
                          bool *is_counted)
{
    uint32_t last = (uint32_t)recording->processes.n;
    _cleanup_free_ Node *nodes = must_calloc(last + 1, sizeof *nodes);

    for (uint32_t id = 1; id <= last; id++) {
        const ProcessRow *process = &recording->processes.items[id - 1];
        uint32_t name = intern(&tally->names, 0, process->name);

        nodes[id].parent = process->parent;
        nodes[id].row =
            find_row(tally, name, &(TallyRow){ .name = interner_text(&tally->names, name) });
    }
    for (size_t i = 0; i < recording->threads.n; i++)
        amount_add(&nodes[recording->threads.items[i].process].amount, by_thread[i]);

    for (uint32_t id = 1; id <= last; id++) {
        TallyRow *row = &tally->rows.items[nodes[id].row];

        if (nodes[id].amount.samples > 0 && !recording->n_summed &&
            !TAKE_VALUE(is_counted[id], true) &&
            is_another_process(tally, recording, id, nodes[id].row))
            row->pid = row->processes++ == 0 ? recording->processes.items[id - 1].pid : 0;
    }
    add_tree(tally, nodes, last);
}

static void add_threads(Tally *tally, const RecordingReader *recording, const Amount *by_thread)
{
    for (size_t i = 0; i < recording->threads.n; i++) {
        const ThreadRow *thread = &recording->threads.items[i];
        uint32_t pid = recording->processes.items[thread->process - 1].pid;

        if (by_thread[i].samples == 0)
            continue;

        uint32_t code = intern(&tally->names, map_key(pid, thread->tid), thread->name);
        add_flat(tally, code,
                 &(TallyRow){
                     .name = interner_text(&tally->names, code), .pid = pid, .tid = thread->tid },
                 by_thread[i]);
    }
}

static char *name_origin(TallyKey key, const ProcessRow *process)
{
    if (process_is_idle(process))
        return must_strdup(process->name);
    if (key == TALLY_USER ? !process->has_uid : !process->cgroup)
        return must_strdup(NAME_UNKNOWN);
    if (key == TALLY_USER)
        return must_strdup(format_user(process->uid).text);
    return key == TALLY_UNIT ? cgroup_name_unit(process->cgroup) ?: must_strdup("[none]")
                             : must_strdup(process->cgroup);
}

static void add_origins(Tally *tally, const RecordingReader *recording, const Amount *by_thread)
{
    for (size_t i = 0; i < recording->threads.n; i++) {
        const ProcessRow *process =
            &recording->processes.items[recording->threads.items[i].process - 1];
        bool has_uid = tally->key == TALLY_USER && process->has_uid;
        uint64_t code = has_uid ? map_key(1, process->uid) : 0;
        TallyRow fresh = { .has_uid = has_uid, .uid = process->uid };

        if (by_thread[i].samples == 0)
            continue;

        /* To look a user up can take a call over the network. */
        if (!has_uid || !map_get(&tally->row_by_code, code)) {
            _cleanup_free_ char *name = name_origin(tally->key, process);
            uint32_t id = intern(&tally->names, 0, name);

            fresh.name = interner_text(&tally->names, id);
            code = code ?: id;
        }
        add_flat(tally, code, &fresh, by_thread[i]);
    }
}

static void add_to_group(Tally *tally, const Profile *profile)
{
    uint32_t id = intern(&tally->names, 0,
                         grouping_name(profile->selection->grouping, &profile->recording->info));

    VECTOR_FOREACH(sample, &profile->segment.samples) {
        tally->event = sample->event - 1;
        add_flat(tally, id, &(TallyRow){ .name = interner_text(&tally->names, id) },
                 amount_of(sample));
    }
}

/* BY_THREAD has a run of amounts for each event. */
static void add_segment(Tally *tally, Profile *profile, Amount *by_thread)
{
    if (tally->key <= TALLY_OBJECT) {
        for (tally->event = 0; tally->event < tally->n_events; tally->event++)
            add_stacks(tally, profile);
        return;
    }
    if (tally->key == TALLY_GROUP) {
        add_to_group(tally, profile);
        return;
    }

    VECTOR_FOREACH(sample, &profile->segment.samples) {
        tally->event = sample->event - 1;
        if (tally->key == TALLY_CPU)
            add_flat(tally, sample->cpu, &(TallyRow){ .cpu = sample->cpu }, amount_of(sample));
        else if (sample->thread)
            amount_add(
                &by_thread[tally->event * profile->recording->threads.n + sample->thread - 1],
                amount_of(sample));
        else
            add_keyless(tally, sample);
    }
}

void tally_begin(Profile *profile, TallyKey key, Tally *ret)
{
    static const Detail details[] = {
        [TALLY_FUNCTION] = DETAIL_STACK,
        [TALLY_LINE] = DETAIL_STACK,
        [TALLY_OBJECT] = DETAIL_STACK,
        [TALLY_PROCESS] = DETAIL_PROCESS | DETAIL_ANCESTORS,
        [TALLY_THREAD] = DETAIL_THREAD,
        [TALLY_CPU] = DETAIL_MOMENT,
        [TALLY_USER] = DETAIL_PROCESS | DETAIL_ORIGIN,
        [TALLY_UNIT] = DETAIL_PROCESS | DETAIL_ORIGIN,
        [TALLY_CGROUP] = DETAIL_PROCESS | DETAIL_ORIGIN,
    };

    *ret = (Tally){ .key = key };
    profile->detail = details[key];
    profile->takes_waits = true;
    profile->needs_origins = key >= TALLY_USER;
    profile->shows_inlined |= key == TALLY_LINE;
}

void tally_add_recording(Tally *tally, Profile *profile)
{
    const RecordingReader *recording = profile->recording;

    tally->n_events = MAX(interner_count(&profile->events), 1);

    _cleanup_free_ Amount *by_thread =
        must_calloc(tally->n_events * recording->threads.n, sizeof *by_thread);
    _cleanup_free_ bool *is_counted = must_calloc(recording->processes.n + 1, sizeof *is_counted);

    while (profile_next_segment(profile))
        add_segment(tally, profile, by_thread);

    for (tally->event = 0; tally->event < tally->n_events; tally->event++) {
        const Amount *amounts = by_thread + tally->event * recording->threads.n;

        if (tally->key == TALLY_PROCESS)
            add_processes(tally, recording, amounts, is_counted);
        else if (tally->key == TALLY_THREAD)
            add_threads(tally, recording, amounts);
        else if (tally->key >= TALLY_USER)
            add_origins(tally, recording, amounts);
    }
}

/* Some functions get a qualifier only when the whole profile has been read. */
static void update_names(Tally *tally, const Profile *profile)
{
    VECTOR_FOREACH(row, &tally->rows)
        if (row->function && !row->file)
            row->name = names_function(&profile->names, row->function)->name;
}

int tally_profile(Profile *profile, TallyKey key, Tally *ret, Error *error)
{
    tally_begin(profile, key, ret);
    profile->takes_several_events = true;
    while (profile_next_recording(profile))
        tally_add_recording(ret, profile);
    update_names(ret, profile);

    VECTOR_FOREACH(row, &ret->rows)
        for (size_t i = 0; i < ret->n_events; i++)
            amount_add(&ret->all[i], row->by_event[i].self);
    tally_drop_below(ret, 0);
    return profile_result(profile, error);
}

void tally_drop_below(Tally *tally, uint64_t weight)
{
    size_t kept = 0;

    VECTOR_FOREACH(row, &tally->rows) {
        bool has_samples = false;

        for (size_t i = 0; i < tally->n_events; i++)
            has_samples |= row->by_event[i].total.samples > 0;
        if (has_samples && row->by_event->total.weight >= weight)
            tally->rows.items[kept++] = *row;
        else
            free(row->by_event);
    }
    tally->rows.n = kept;
}

static int compare_names(const TallyRow *a, const TallyRow *b)
{
    return strcmp(a->name ?: "", b->name ?: "")
               ?: COMPARE(a->object, b->object) ?: COMPARE(a->tid, b->tid) ?: COMPARE(a->cpu, b->cpu);
}

static int compare_self(const void *left, const void *right, void *n_events)
{
    const TallyRow *a = left, *b = right;
    int order = 0;

    for (size_t i = 0; i < *(size_t *)n_events && order == 0; i++)
        order = COMPARE(b->by_event[i].self.weight, a->by_event[i].self.weight)
                    ?: COMPARE(b->by_event[i].total.weight, a->by_event[i].total.weight);
    return order ?: compare_names(a, b);
}

static int compare_total(const void *left, const void *right, void *n_events)
{
    const TallyRow *a = left, *b = right;
    int order = 0;

    for (size_t i = 0; i < *(size_t *)n_events && order == 0; i++)
        order = COMPARE(b->by_event[i].total.weight, a->by_event[i].total.weight)
                    ?: COMPARE(a->by_event[i].self.weight, b->by_event[i].self.weight);
    return order ?: compare_names(a, b);
}

void tally_sort(Tally *tally, bool by_total)
{
    if (tally->rows.n > 1)
        qsort_r(tally->rows.items, tally->rows.n, sizeof *tally->rows.items,
                by_total ? compare_total : compare_self, &tally->n_events);
}

void tally_done(Tally *tally)
{
    VECTOR_FOREACH(row, &tally->rows)
        free(row->by_event);
    vector_free(&tally->rows);
    map_free(&tally->row_by_code);
    map_free(&tally->counted);
    interner_free(&tally->names);
    vector_free(&tally->depths);
}
