/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/ingest/heap.h"

#include <math.h>

#include "common/base/alloc.h"

/* Bytes that are this many times the weight of a sample have almost certainly got one. */
#define WEIGHTS_MISSED_MAX 8
/* An allocator can add 1/ROUNDING_PARTS to the size of a large block. */
#define ROUNDING_PARTS 16

typedef struct Block {
    HeldSample held;
    uint64_t serial; /* counts the heap's allocations, from 1 */
} Block;

typedef struct Heap {
    Map live; /* by address */
    uint64_t live_bytes, n_allocations;

    /* The blocks at the peak are the live ones up to `peak_serial`, and those in the vector. */
    uint64_t peak_bytes, peak_serial;
    VECTOR(Block *) freed_since_peak;

    /* The program's own figures, which include its allocator's rounding. Each is zero until known.
     */
    uint64_t told_peak_bytes, told_leaked_bytes;

    SegmentSample coarsest; /* the estimate with the highest weight */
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

static void take_peak(HeapTracker *tracker, Heap *heap)
{
    heap->peak_bytes = heap->live_bytes;
    heap->peak_serial = heap->n_allocations;
    forget_peak(tracker, heap);
}

void heap_tracker_take(HeapTracker *tracker, const StreamRecord *record)
{
    Heap *heap = get_heap(tracker, record->pid);

    heap->awaits_hello = false;
    if (record->heap.type == HEAP_OWN_ALLOCATOR || record->heap.type == HEAP_OWN_NEW)
        heap->greeting = (HeapMessageType)record->heap.type;
    if (record->heap.type == HEAP_FREE)
        take_free(tracker, heap, record->heap.address);
    if (record->heap.type == HEAP_EXIT)
        heap->told_leaked_bytes = record->heap.address;
    if (record->heap.type == HEAP_PEAK && !tracker->has_paused) {
        heap->told_peak_bytes = record->heap.address;
        take_peak(tracker, heap);
    }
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
    if (!(sample.flags & SAMPLE_EXACT) && sample.weight > heap->coarsest.weight)
        heap->coarsest = sample;

    /* If the program cannot tell its peak, the highest point of the estimate stands in. */
    if ((tracker->has_paused || heap->told_peak_bytes == 0) && heap->live_bytes > heap->peak_bytes)
        take_peak(tracker, heap);
}

static void add_weight(HeapSum *sum, const SegmentSample *sample)
{
    sum->bytes += sample->weight;
    if (!(sample->flags & SAMPLE_EXACT))
        sum->squares += (double)sample->weight * (double)sample->weight;
}

static int compare_serials(const void *left, const void *right)
{
    return COMPARE((*(const Block *const *)left)->serial, (*(const Block *const *)right)->serial);
}

typedef VECTOR(const Block *) Blocks;

/* Returns the bytes that the program has told of but the samples have missed, if that is plain. A
 * gap of many samples is the allocator's rounding of small blocks. */
static uint64_t find_missed_bytes(const Heap *heap, HeapSum sampled, uint64_t told_bytes)
{
    uint64_t gap = told_bytes - MIN(told_bytes, sampled.bytes);
    uint64_t rounding = sampled.bytes / ROUNDING_PARTS;
    bool is_plain = (double)gap > 2 * sqrt(sampled.squares) + (double)rounding &&
                    gap / WEIGHTS_MISSED_MAX < heap->coarsest.weight;

    return is_plain ? gap : 0;
}

/* Adds the blocks to TOTAL too. */
static void store_blocks(HeapTracker *tracker, const Heap *heap, Blocks *blocks, EventKind kind,
                         HeapSum *total)
{
    StackAssembler *assembler = tracker->assembler;
    uint64_t told_bytes =
        kind == EVENT_KIND_HEAP_PEAK ? heap->told_peak_bytes : heap->told_leaked_bytes;
    SegmentSample missed = heap->coarsest;
    HeapSum sampled = {};

    /* In the order of their allocation, the samples compress better. */
    VECTOR_SORT(blocks, compare_serials);
    VECTOR_FOREACH(block, blocks) {
        SegmentSample sample = sample_from_held(assembler, &(*block)->held, kind);

        add_weight(&sampled, &sample);
        add_weight(total, &sample);
        sample_store(assembler, &sample);
    }

    missed.weight = tracker->has_paused ? 0 : find_missed_bytes(heap, sampled, told_bytes);
    if (missed.weight == 0)
        return;

    missed.event = assembler->event_of_kind[kind];
    missed.flags = SAMPLE_STACKLESS;
    missed.stack = tree_call(assembler->tree, 0,
                             tree_label_frame(assembler->tree, LABELS_OF_HEAP, NAME_NO_STACK));
    add_weight(total, &missed);
    sample_store(assembler, &missed);
}

static uint64_t error_of(HeapSum sum)
{
    return sampling_error(sum.squares, sum.squares, sum.bytes);
}

static void store_heap(HeapTracker *tracker, const Heap *heap, bool has_leaks)
{
    RecordingTotals *totals = tracker->assembler->totals;
    _cleanup_vector_ Blocks live = {}, at_peak = {};

    VECTOR_FOREACH(block, &heap->freed_since_peak)
        VECTOR_PUSH(&at_peak, *block);
    MAP_FOREACH(entry, &heap->live) {
        const Block *block = map_pointer(entry->value);

        VECTOR_PUSH(&live, block);
        if (block->serial <= heap->peak_serial)
            VECTOR_PUSH(&at_peak, block);
    }

    store_blocks(tracker, heap, &at_peak, EVENT_KIND_HEAP_PEAK, &tracker->peaks);
    if (has_leaks)
        store_blocks(tracker, heap, &live, EVENT_KIND_HEAP_LEAKED, &tracker->leaks);
    totals->heap_peak_bytes = tracker->peaks.bytes;
    totals->heap_peak_error = error_of(tracker->peaks);
    totals->heap_leaked_bytes = tracker->leaks.bytes;
    totals->heap_leaked_error = error_of(tracker->leaks);
}

/* Returns why the program's allocations are missing, or NULL if they are not. */
static const char *find_problem(const Process *process, const Heap *heap, HeapEnding ending)
{
    const Mapping *mapping = space_find(process->space, process->program_address);
    const Binary *binary = mapping ? mapping->file->binary : NULL;

    if (process->is_undumpable)
        return UNFOLLOWED_UNDUMPABLE;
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
        return UNFOLLOWED_HIDDEN;

    /* `ldd` runs the dynamic linker by itself, which then starts no program. */
    if (startswith(process->name, "ld-linux"))
        return NULL;
    if (binary && !binary_find_program_header(binary, PT_INTERP))
        return "is linked statically";
    if (binary && binary->header.e_ident[EI_CLASS] == ELFCLASS32)
        return "is a 32-bit program";
    return "did not load profd's library: LD_PRELOAD was unset, or the file is out of its reach";
}

void heap_tracker_end(HeapTracker *tracker, const Process *process, HeapEnding ending)
{
    Heap *heap = map_get_pointer(&tracker->heaps, process->pid);
    if (!heap)
        return;

    const char *problem = find_problem(process, heap, ending);
    if (problem)
        unfollowed_add(tracker->unfollowed, EVENT_KIND_HEAP_ALLOCATED, process->name, problem);

    /* The frees of a hidden program are not known. */
    store_heap(tracker, heap, ending != HEAP_ENDS_BY_EXEC && !process->is_undumpable);
    map_remove(&tracker->heaps, process->pid);
    heap_free(tracker, heap);
}
