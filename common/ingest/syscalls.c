/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/ingest/syscalls.h"

#include <xxhash.h>

#include "common/base/alloc.h"
#include "common/base/credentials.h"

#define LATEST_MAX 65536

/* The weights are how many calls, and how much time, the stack stands for. */
typedef struct CallStack {
    HeldSample held;
    uint64_t calls, nsec;
} CallStack;

typedef VECTOR(CallStack) CallStacks;

static void call_stacks_free(SyscallTracker *tracker, CallStacks *stacks)
{
    VECTOR_FOREACH(stack, stacks)
        tree_release_stack(tracker->assembler->tree, stack->held.hold);
    vector_free(stacks);
    free(stacks);
}

static void forget_latest(SyscallTracker *tracker)
{
    MAP_FOREACH(entry, &tracker->latest) {
        _cleanup_free_ HeldSample *held = map_pointer(entry->value);

        tree_release_stack(tracker->assembler->tree, held->hold);
    }
    map_free(&tracker->latest);
}

void syscall_tracker_done(SyscallTracker *tracker)
{
    MAP_FOREACH(entry, &tracker->waiting)
        call_stacks_free(tracker, map_pointer(entry->value));
    map_free(&tracker->waiting);
    forget_latest(tracker);
}

/* Two processes of one interpreter can run different scripts, and so share no stack. Nor do two
 * whose file has no row yet. */
static uint64_t hash_program(const Process *process, uint32_t key)
{
    const Mapping *mapping = space_find(process->space, process->program_address);
    uint32_t binary = mapping && !process->runtime.file ? mapping->file->row : 0;
    uint32_t parts[] = { key, binary, binary ? 0 : process->row };

    return XXH3_64bits(parts, sizeof parts);
}

static void note_latest(SyscallTracker *tracker, const Pending *pending)
{
    uint64_t hash = hash_program(pending->process, pending->view.record.sample.syscall.key);

    if (tracker->latest.n == LATEST_MAX)
        forget_latest(tracker);

    HeldSample *latest = map_get_pointer(&tracker->latest, hash);
    if (latest)
        tree_release_stack(tracker->assembler->tree, latest->hold);
    else
        map_put_pointer(&tracker->latest, hash, latest = NEW(HeldSample));
    *latest = sample_hold(tracker->assembler, &pending->sample);
}

void syscall_tracker_add_stack(SyscallTracker *tracker, const Pending *pending)
{
    const StreamRecord *record = &pending->view.record;
    uint64_t key = map_key(record->tid, record->sample.syscall.key);

    if (!pending->process)
        return;

    CallStacks *stacks = map_get_pointer(&tracker->waiting, key);
    if (!stacks)
        map_put_pointer(&tracker->waiting, key, stacks = NEW(CallStacks));
    VECTOR_PUSH(stacks, { sample_hold(tracker->assembler, &pending->sample),
                          MAX(record->sample.weight, 1), MAX(record->sample.syscall.nsec, 1) });
    note_latest(tracker, pending);
}

/* HELD is NULL if there is no stack. FROM has the sample's time and thread. */
static void store_calls(SyscallTracker *tracker, const HeldSample *held, const SegmentSample *from,
                        const char *name, EventKind kind, uint64_t weight)
{
    StackAssembler *assembler = tracker->assembler;
    StackTree *tree = assembler->tree;
    SegmentSample sample = { .event = assembler->event_of_kind[kind], .flags = SAMPLE_STACKLESS };

    if (weight == 0)
        return;
    if (held)
        sample = sample_from_held(assembler, held, kind);
    else
        sample.stack =
            tree_call(tree, 0, tree_label_frame(tree, LABELS_OF_SYSCALLS, NAME_NO_STACK));

    sample.stack = tree_call(tree, sample.stack, tree_label_frame(tree, LABELS_OF_SYSCALLS, name));
    sample.time = from->time;
    sample.thread = from->thread;
    sample.cpu = from->cpu;
    sample.weight = weight;
    sample_store(assembler, &sample);
}

static void store_part(SyscallTracker *tracker, const HeldSample *held, const SegmentSample *from,
                       const StreamView *view, uint64_t calls, uint64_t nsec)
{
    store_calls(tracker, held, from, view->name, EVENT_KIND_SYSCALLS, calls);
    if (view->record.syscalls.has_failed)
        store_calls(tracker, held, from, view->name, EVENT_KIND_SYSCALL_ERRORS, calls);
    store_calls(tracker, held, from, view->name, EVENT_KIND_SYSCALL_TIME, nsec);
}

/* Divides a whole among weights, so that the parts add up to it exactly. */
typedef struct Division {
    uint64_t left;
    unsigned __int128 weight_left;
} Division;

static uint64_t take_part(Division *division, uint64_t weight)
{
    if (weight >= division->weight_left)
        return TAKE_VALUE(division->left, 0);

    uint64_t part =
        (uint64_t)(((unsigned __int128)division->left * weight + division->weight_left / 2) /
                   division->weight_left);

    division->left -= part;
    division->weight_left -= weight;
    return part;
}

static void divide_among(SyscallTracker *tracker, const CallStacks *stacks, const StreamView *view)
{
    Division calls = { .left = view->record.syscalls.calls },
             time = { .left = view->record.syscalls.nsec };

    VECTOR_FOREACH(stack, stacks) {
        calls.weight_left += stack->calls;
        time.weight_left += stack->nsec;
    }
    VECTOR_FOREACH(stack, stacks)
        store_part(tracker, &stack->held, &stack->held.sample, view,
                   take_part(&calls, stack->calls), take_part(&time, stack->nsec));
}

void syscall_tracker_add_count(SyscallTracker *tracker, const StreamView *view,
                               const Process *process, SegmentSample bare)
{
    const StreamSyscalls *count = &view->record.syscalls;
    RecordingTotals *totals = tracker->assembler->totals;
    uint64_t key = map_key(view->record.tid, count->key);
    CallStacks *stacks = map_get_pointer(&tracker->waiting, key);

    totals->syscalls += count->calls;
    totals->syscall_errors += count->has_failed ? count->calls : 0;
    if (stacks) {
        divide_among(tracker, stacks, view);
        map_remove(&tracker->waiting, key);
        call_stacks_free(tracker, stacks);
        return;
    }

    const HeldSample *latest =
        process ? map_get_pointer(&tracker->latest, hash_program(process, count->key)) : NULL;
    store_part(tracker, latest, &bare, view, count->calls, count->nsec);
}

static void store_path(SyscallTracker *tracker, const char *name, const char *path, EventKind kind,
                       SegmentSample sample)
{
    StackTree *tree = tracker->assembler->tree;

    sample.stack = tree_call(tree, 0, tree_label_frame(tree, LABELS_OF_SYSCALLS, name));
    sample.stack = tree_call(tree, sample.stack, tree_label_frame(tree, LABELS_OF_PATHS, path));
    sample.event = tracker->assembler->event_of_kind[kind];
    sample.weight = 1;
    sample.flags = SAMPLE_EXACT | SAMPLE_STACKLESS;
    sample_store(tracker->assembler, &sample);
}

void syscall_tracker_add_path(SyscallTracker *tracker, const StreamView *view, SegmentSample bare)
{
    /* A program may try any of its arguments as a file's name. */
    _cleanup_free_ char *path = mask_credentials(view->path);

    store_path(tracker, view->name, path, EVENT_KIND_PATH_LOOKUPS, bare);
    if (view->record.syscalls.has_failed)
        store_path(tracker, view->name, path, EVENT_KIND_PATH_ERRORS, bare);
}
