/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/ingest/heap.h"

#include "common/base/alloc.h"

#define PROBLEMS_MAX 32
#define IS_HIDDEN "is setuid, or you may not read it"

typedef struct Block {
    HeldSample held;
    uint64_t serial; /* counts the heap's allocations, from 1 */
} Block;

typedef struct Heap {
    Map live; /* by address */
    uint64_t live_bytes, n_allocations;

    /* The blocks at the peak are the live ones up to `peak_serial`, and those in
     * `freed_since_peak`.
     */
    uint64_t peak_bytes, peak_serial;
    VECTOR(Block *) freed_since_peak;

    bool awaits_hello;
    HeapMessageType greeting;
} Heap;

static void block_free(HeapTracker *tracker, Block *block)
{
    tree_release_stack(tracker->assembler->tree, block->held.hold);
    free(block);
}

static void forget_peak(HeapTracker *tracker, Heap *heap)
{
    VECTOR_FOREACH(block, &heap->freed_since_peak)
        block_free(tracker, *block);
    heap->freed_since_peak.n = 0;
}

static void heap_free(HeapTracker *tracker, Heap *heap)
{
    MAP_FOREACH(entry, &heap->live)
        block_free(tracker, map_pointer(entry->value));
    forget_peak(tracker, heap);
    map_free(&heap->live);
    vector_free(&heap->freed_since_peak);
    free(heap);
}

void heap_tracker_done(HeapTracker *tracker)
{
    MAP_FOREACH(entry, &tracker->heaps)
        heap_free(tracker, map_pointer(entry->value));
    map_free(&tracker->heaps);
    interner_free(&tracker->problems);
}

static Heap *get_heap(HeapTracker *tracker, uint32_t pid)
{
    Heap *heap = map_get_pointer(&tracker->heaps, pid);

    if (!heap)
        map_put_pointer(&tracker->heaps, pid, heap = NEW(Heap));
    return heap;
}

void heap_tracker_expect_hello(HeapTracker *tracker, uint32_t pid)
{
    get_heap(tracker, pid)->awaits_hello = true;
    tracker->has_seen_exec = true;
}

/* A process also frees blocks that it has inherited, which are not known here. */
static void take_free(HeapTracker *tracker, Heap *heap, uint64_t address)
{
    Block *block = map_get_pointer(&heap->live, address);
    if (!block)
        return;

    map_remove(&heap->live, address);
    heap->live_bytes -= block->held.sample.weight;
    if (block->serial <= heap->peak_serial)
        VECTOR_PUSH(&heap->freed_since_peak, block);
    else
        block_free(tracker, block);
}

void heap_tracker_take(HeapTracker *tracker, const StreamRecord *record)
{
    Heap *heap = get_heap(tracker, record->pid);

    heap->awaits_hello = false;
    if (record->heap.type == HEAP_OWN_ALLOCATOR || record->heap.type == HEAP_OWN_NEW)
        heap->greeting = (HeapMessageType)record->heap.type;
    if (record->heap.type == HEAP_FREE)
        take_free(tracker, heap, record->heap.address);
}

void heap_tracker_allocate(HeapTracker *tracker, const StreamRecord *record, SegmentSample sample)
{
    Heap *heap = get_heap(tracker, record->pid);
    Block *block = NEW(Block);

    sample.flags |= record->sample.flags & STREAM_SAMPLE_WHOLE_BLOCK ? SAMPLE_EXACT : 0;
    *block = (Block){ sample_hold(tracker->assembler, &sample), ++heap->n_allocations };
    sample_store(tracker->assembler, &sample);

    /* If the address is in use, the record of its free was lost. */
    take_free(tracker, heap, record->sample.address);
    map_put_pointer(&heap->live, record->sample.address, block);
    heap->awaits_hello = false;
    heap->live_bytes += sample.weight;
    if (heap->live_bytes > heap->peak_bytes) {
        heap->peak_bytes = heap->live_bytes;
        heap->peak_serial = block->serial;
        forget_peak(tracker, heap);
    }
}

static void store_block(HeapTracker *tracker, const Block *block, EventKind kind)
{
    SegmentSample sample = sample_from_held(tracker->assembler, &block->held, kind);

    sample_store(tracker->assembler, &sample);
}

static int compare_serials(const void *left, const void *right)
{
    return COMPARE((*(const Block *const *)left)->serial, (*(const Block *const *)right)->serial);
}

static void store_blocks(HeapTracker *tracker, const Heap *heap, bool has_leaks)
{
    RecordingTotals *totals = tracker->assembler->totals;
    _cleanup_vector_ VECTOR(const Block *) live = {};

    /* In the order of their allocation, the samples compress better. */
    MAP_FOREACH(entry, &heap->live)
        VECTOR_PUSH(&live, map_pointer(entry->value));
    VECTOR_SORT(&live, compare_serials);

    VECTOR_FOREACH(block, &heap->freed_since_peak)
        store_block(tracker, *block, EVENT_KIND_HEAP_PEAK);
    VECTOR_FOREACH(block, &live)
        if ((*block)->serial <= heap->peak_serial)
            store_block(tracker, *block, EVENT_KIND_HEAP_PEAK);
    totals->heap_peak_bytes += heap->peak_bytes;
    if (!has_leaks)
        return;

    VECTOR_FOREACH(block, &live)
        store_block(tracker, *block, EVENT_KIND_HEAP_LEAKED);
    totals->heap_leaked_bytes += heap->live_bytes;
}

/* Returns why the program's allocations are missing, or NULL if they are not. */
static const char *find_problem(const Process *process, const Heap *heap, HeapEnding ending)
{
    const Mapping *mapping = space_find(process->space, process->program_address);
    const Binary *binary = mapping ? mapping->file->binary : NULL;

    if (process->runtime.file && process->runtime.file->runtime->kind == RUNTIME_GO)
        return "is a Go program, whose own heap does not use malloc";
    if (heap->greeting == HEAP_OWN_ALLOCATOR)
        return "has a malloc of its own";
    if (heap->greeting == HEAP_OWN_NEW)
        return "uses jemalloc, tcmalloc or mimalloc, whose operator new does not call malloc";

    /* A program that is still starting up may not have come to load the library. */
    if (!heap->awaits_hello || (ending == HEAP_ENDS_WITH_RECORDING && process->is_starting))
        return NULL;
    if (!process->space)
        return IS_HIDDEN;
    if (binary && !binary_find_program_header(binary, PT_INTERP))
        return "is linked statically";
    if (binary && binary->header.e_ident[EI_CLASS] == ELFCLASS32)
        return "is a 32-bit program";
    return "did not load profd's library: LD_PRELOAD was unset, or the file is out of its reach";
}

static void add_problem(HeapTracker *tracker, const char *program, const char *problem)
{
    StackAssembler *assembler = tracker->assembler;
    _cleanup_free_ char *text = must_asprintf("%s %s", program, problem);
    uint32_t known = interner_count(&tracker->problems);

    assembler->totals->unfollowed_programs++;
    if (known < PROBLEMS_MAX && intern(&tracker->problems, 0, text) > known)
        writer_add_problem(assembler->tree->writer,
                           &(ProblemRow){ assembler->event_of_kind[EVENT_KIND_HEAP_ALLOCATED],
                                          HEAP_NOT_FOLLOWED, text });
}

void heap_tracker_end(HeapTracker *tracker, const Process *process, HeapEnding ending)
{
    Heap *heap = map_get_pointer(&tracker->heaps, process->pid);
    if (!heap)
        return;

    const char *problem = find_problem(process, heap, ending);
    if (problem)
        add_problem(tracker, process->name, problem);

    store_blocks(tracker, heap, ending != HEAP_ENDS_BY_EXEC);
    map_remove(&tracker->heaps, process->pid);
    heap_free(tracker, heap);
}

/* The stream has no record of a command that was hidden from its first instruction. */
void heap_tracker_finish(HeapTracker *tracker)
{
    if (!tracker->has_seen_exec)
        add_problem(tracker, "the command", IS_HIDDEN);
}
