#include "client/analysis/tally.h"

/* Codes for the rows of samples that lack a key. */
#define CODE_UNATTRIBUTED UINT64_MAX
#define CODE_UNKNOWN (UINT64_MAX - 1)

/* A node of a stack tree or a process tree. Its parent comes before it, and node 0 is the root. */
typedef struct Node {
    Amount amount;
    uint32_t parent, row, first_child, next_sibling;
} Node;

static void add(Amount *sum, Amount more)
{
    sum->samples += more.samples;
    sum->weight += more.weight;
}

static Amount amount_of(const SegmentSample *sample)
{
    return (Amount){ 1, sample->weight };
}

/* The index of the row with this code, which starts as FRESH. */
static uint32_t find_row(Tally *tally, uint64_t code, const TallyRow *fresh)
{
    uint64_t position = map_get(&tally->row_by_code, code);

    if (!position) {
        VECTOR_PUSH(&tally->rows, *fresh);
        position = tally->rows.n;
        map_put(&tally->row_by_code, code, position);
    }
    return (uint32_t)position - 1;
}

static void add_flat(Tally *tally, uint64_t code, const TallyRow *fresh, Amount amount)
{
    uint32_t row = find_row(tally, code, fresh);

    add(&tally->rows.items[row].self, amount);
    add(&tally->rows.items[row].total, amount);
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
    TallyRow *rows = tally->rows.items;

    for (uint32_t id = 1; id <= last; id++)
        add(&rows[nodes[id].row].self, nodes[id].amount);
    for (uint32_t id = last; id > 0; id--) {
        Node *parent = &nodes[nodes[id].parent];

        add(&parent->amount, nodes[id].amount);
        nodes[id].next_sibling = TAKE_VALUE(parent->first_child, id);
    }

    /* Only a row's outermost node on a path counts towards its total. */
    VECTOR_EXTEND(&tally->depths, tally->rows.n);
    for (uint32_t id = nodes[0].first_child; id;) {
        if (tally->depths.items[nodes[id].row]++ == 0)
            add(&rows[nodes[id].row].total, nodes[id].amount);

        uint32_t next = nodes[id].first_child;
        for (; !next && id; id = nodes[id].parent) {
            tally->depths.items[nodes[id].row]--;
            next = nodes[id].next_sibling;
        }
        id = next;
    }
}

static uint32_t row_of_frame(Tally *tally, Profile *profile, uint32_t frame)
{
    uint32_t object = profile_frame_object(profile, frame);

    if (tally->key == TALLY_OBJECT)
        return find_row(
            tally, object,
            &(TallyRow){ .name = profile_object(profile, object)->path, .object = object });

    uint32_t function = profile_frame_function(profile, frame);
    return find_row(
        tally, function,
        &(TallyRow){ .name = profile_function_name(profile, function), .object = object });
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
        if (sample->stack)
            add(&nodes[sample->stack].amount, amount_of(sample));
        else
            add_keyless(tally, sample);
    add_tree(tally, nodes, (uint32_t)segment->nodes.n);
}

static void add_processes(Tally *tally, const RecordingReader *recording, const Amount *by_thread)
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
        add(&nodes[recording->threads.items[i].process].amount, by_thread[i]);

    for (uint32_t id = 1; id <= last; id++) {
        TallyRow *row = &tally->rows.items[nodes[id].row];

        if (nodes[id].amount.samples > 0)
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

static void add_recording(Tally *tally, Profile *profile)
{
    _cleanup_free_ Amount *by_thread =
        must_calloc(profile->recording->threads.n, sizeof *by_thread);
    bool by_stack = tally->key == TALLY_FUNCTION || tally->key == TALLY_OBJECT;

    while (profile_next_segment(profile)) {
        if (by_stack) {
            add_stacks(tally, profile);
            continue;
        }
        VECTOR_FOREACH(sample, &profile->segment.samples)
            if (tally->key == TALLY_CPU)
                add_flat(tally, sample->cpu, &(TallyRow){ .cpu = sample->cpu }, amount_of(sample));
            else if (sample->thread)
                add(&by_thread[sample->thread - 1], amount_of(sample));
            else
                add_keyless(tally, sample);
    }

    if (tally->key == TALLY_PROCESS)
        add_processes(tally, profile->recording, by_thread);
    else if (tally->key == TALLY_THREAD)
        add_threads(tally, profile->recording, by_thread);
}

int tally_profile(Profile *profile, TallyKey key, Tally *ret, Error *error)
{
    size_t kept = 0;

    *ret = (Tally){ .key = key };
    while (profile_next_recording(profile))
        add_recording(ret, profile);

    VECTOR_FOREACH(row, &ret->rows)
        if (row->total.samples > 0) {
            add(&ret->all, row->self);
            ret->rows.items[kept++] = *row;
        }
    ret->rows.n = kept;
    return profile_result(profile, error);
}

void tally_done(Tally *tally)
{
    vector_free(&tally->rows);
    map_free(&tally->row_by_code);
    interner_free(&tally->names);
    vector_free(&tally->depths);
}
