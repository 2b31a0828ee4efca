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
