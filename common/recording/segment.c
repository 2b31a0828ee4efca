#include "common/recording/segment.h"

void segment_clear(Segment *segment)
{
    segment->symbols.n = segment->frames.n = segment->nodes.n = segment->samples.n = 0;
    segment->traces.n = segment->branches.n = segment->names.n = 0;
}

void segment_free(Segment *segment)
{
    vector_free(&segment->symbols);
    vector_free(&segment->frames);
    vector_free(&segment->nodes);
    vector_free(&segment->samples);
    vector_free(&segment->traces);
    vector_free(&segment->branches);
    vector_free(&segment->names);
}

SegmentMark segment_mark(const Segment *segment)
{
    return (SegmentMark){ segment->symbols.n, segment->frames.n, segment->nodes.n,
                          segment->samples.n, segment->traces.n };
}

uint32_t segment_add_symbol(Segment *segment, uint32_t binary, uint64_t start, uint64_t size,
                            const char *name)
{
    VECTOR_PUSH(&segment->symbols, { binary, (uint32_t)segment->names.n, start, size });
    buffer_append_string(&segment->names, name);
    return (uint32_t)segment->symbols.n;
}
