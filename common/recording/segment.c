/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/recording/segment.h"

void segment_clear(Segment *segment)
{
    segment->symbols.n = segment->frames.n = segment->nodes.n = segment->samples.n = 0;
    segment->branch_stacks.n = segment->branches.n = segment->names.n = segment->files.n = 0;
}

void segment_free(Segment *segment)
{
    vector_free(&segment->symbols);
    vector_free(&segment->frames);
    vector_free(&segment->nodes);
    vector_free(&segment->samples);
    vector_free(&segment->branch_stacks);
    vector_free(&segment->branches);
    vector_free(&segment->names);
    vector_free(&segment->files);
}

void segment_copy(Segment *copy, const Segment *segment)
{
    segment_clear(copy);
    VECTOR_APPEND(&copy->symbols, &segment->symbols);
    VECTOR_APPEND(&copy->frames, &segment->frames);
    VECTOR_APPEND(&copy->nodes, &segment->nodes);
    VECTOR_APPEND(&copy->samples, &segment->samples);
    VECTOR_APPEND(&copy->branch_stacks, &segment->branch_stacks);
    VECTOR_APPEND(&copy->branches, &segment->branches);
    VECTOR_APPEND(&copy->names, &segment->names);
    VECTOR_APPEND(&copy->files, &segment->files);
}

int segment_compare_samples(const void *left, const void *right)
{
    const SegmentSample *a = left, *b = right;

    return COMPARE(a->thread, b->thread) ?: COMPARE(a->stack, b->stack) ?: COMPARE(a->flags, b->flags) ?: COMPARE(a->event, b->event);
}

bool segment_ends_run(const Segment *segment, const SegmentSample *sample)
{
    return sample + 1 == segment->samples.items + segment->samples.n ||
           segment_compare_samples(sample, sample + 1) != 0;
}

SegmentMark segment_mark(const Segment *segment)
{
    return (SegmentMark){ segment->symbols.n, segment->frames.n, segment->nodes.n,
                          segment->samples.n, segment->branch_stacks.n };
}

uint32_t segment_add_symbol(Segment *segment, uint32_t binary, uint64_t start, uint64_t size,
                            const char *name)
{
    VECTOR_PUSH(&segment->symbols, { binary, (uint32_t)segment->names.n, start, size, .file = 0 });
    buffer_append_string(&segment->names, name);
    return (uint32_t)segment->symbols.n;
}

void segment_set_symbol_file(Segment *segment, uint32_t symbol, const char *file)
{
    if (!*file)
        return;
    segment->symbols.items[symbol - 1].file = (uint32_t)segment->files.n + 1;
    buffer_append_string(&segment->files, file);
}

void segment_copies_done(SegmentCopies *copies)
{
    map_free(&copies->symbols);
    map_free(&copies->frames);
    map_free(&copies->nodes);
}

static uint32_t copy_symbol(Segment *to, const Segment *from, uint32_t id, SegmentCopies *copies)
{
    if (id && !map_get(&copies->symbols, id)) {
        const SegmentSymbol *symbol = &from->symbols.items[id - 1];
        uint32_t copy = segment_add_symbol(to, symbol->binary, symbol->start, symbol->size,
                                           segment_symbol_name(from, symbol));

        segment_set_symbol_file(to, copy, segment_symbol_file(from, symbol));
        map_put(&copies->symbols, id, copy);
    }
    return (uint32_t)map_get(&copies->symbols, id);
}

static uint32_t copy_frame(Segment *to, const Segment *from, uint32_t id, SegmentCopies *copies)
{
    if (!map_get(&copies->frames, id)) {
        SegmentFrame frame = from->frames.items[id - 1];

        frame.symbol = copy_symbol(to, from, frame.symbol, copies);
        VECTOR_PUSH(&to->frames, frame);
        map_put(&copies->frames, id, to->frames.n);
    }
    return (uint32_t)map_get(&copies->frames, id);
}

/* A stack has at most LIMIT_FRAMES nodes, which bounds the recursion. */
uint32_t segment_copy_stack(Segment *to, const Segment *from, uint32_t node, SegmentCopies *copies)
{
    if (node && !map_get(&copies->nodes, node)) {
        SegmentNode copy = from->nodes.items[node - 1];

        copy.parent = segment_copy_stack(to, from, copy.parent, copies);
        copy.frame = copy_frame(to, from, copy.frame, copies);
        VECTOR_PUSH(&to->nodes, copy);
        map_put(&copies->nodes, node, to->nodes.n);
    }
    return (uint32_t)map_get(&copies->nodes, node);
}
