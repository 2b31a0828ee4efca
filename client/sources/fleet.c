/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/sources/fleet.h"

#include "client/fleet/schema.h"
#include "client/fleet/spans.h"
#include "common/base/alloc.h"

typedef struct FleetSource {
    Source base;
    Fleet *fleet;
    bool has_checked_spans;
} FleetSource;

/* It borrows from the fleet's last result, which lasts until more detail is asked for. */
typedef struct PartStream {
    RecordingStream base;
    Recording recording;
    const Part *part;
    size_t next_segment;
} PartStream;

static int next_segment(RecordingStream *base, Segment *segment, Error *error)
{
    PartStream *stream = (PartStream *)base;

    segment_clear(segment);
    if (stream->next_segment == stream->part->segments.n)
        return 0;

    segment_copy(segment, &stream->part->segments.items[stream->next_segment++]);
    return 1;
}

static void free_stream(RecordingStream *stream)
{
    recording_done(stream->recording);
    free(stream);
}

static void fill_recording(const Fleet *fleet, const Part *part, Recording *recording)
{
    /* We wrote that text ourselves. */
    if (info_parse(part->info, &recording->info) < 0)
        out_of_memory();

    for (size_t i = 0; i < part->events.n; i++)
        VECTOR_PUSH(&recording->events, { part->events.items[i], part->units.items[i], 0 });
    VECTOR_FOREACH(number, &part->binaries) {
        const FleetBinary *binary = &fleet->binaries.items[*number - 1];

        VECTOR_PUSH(&recording->binaries, binary->row);
        VECTOR_FOREACH(segment, &binary->segments) {
            ProgramHeaderRow header = *segment;

            header.binary = (uint32_t)recording->binaries.n;
            VECTOR_PUSH(&recording->program_headers, header);
        }
    }
    VECTOR_APPEND(&recording->processes, &part->processes);
    VECTOR_APPEND(&recording->threads, &part->threads);

    recording->n_summed = part->n_recordings;
}

static int open_part(Source *source, const RecordingRef *ref, Detail detail, RecordingStream **ret,
                     Error *error)
{
    Fleet *fleet = ((FleetSource *)source)->fleet;

    int r = fleet_fetch(fleet, detail, error);
    if (r < 0)
        return r;

    PartStream *stream = NEW(PartStream);
    stream->base = (RecordingStream){ &stream->recording, next_segment, .free = free_stream };
    stream->part = &fleet->parts.items[ref->index];
    fill_recording(fleet, stream->part, &stream->recording);
    *ret = &stream->base;
    return 0;
}

static int visit_branch_sums(Source *base, const char *identity, const char *path,
                             BranchSumVisitor *visit, void *userdata, Error *error)
{
    FleetSource *source = (FleetSource *)base;

    int r = source->has_checked_spans ? 0 : fleet_check_spans(source->fleet, error);
    if (r < 0)
        return r;

    source->has_checked_spans = true;
    return fleet_visit_spans(source->fleet, schema_binary_key(false, identity, path), visit,
                             userdata, error);
}

static void free_source(Source *source)
{
    fleet_free(((FleetSource *)source)->fleet);
    free(source);
}

Source *fleet_source_new(Fleet *fleet)
{
    FleetSource *source = NEW(FleetSource);

    source->base = (Source){ .holds_sums = true,
                             .open = open_part,
                             .visit_branch_sums = visit_branch_sums,
                             .free = free_source };
    source->fleet = fleet;
    return &source->base;
}
