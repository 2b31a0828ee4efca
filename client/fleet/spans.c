#include "client/fleet/spans.h"

#include <inttypes.h>

#include "client/fleet/wire.h"

typedef struct SpanReader {
    Flow *flow;
    uint64_t key;
    uint32_t object;
} SpanReader;

static uint64_t read_place(const SpanReader *reader, Cursor *row)
{
    uint64_t binary = cursor_u64(row), offset = cursor_u64(row);

    return binary == reader->key ? place_make(reader->object, offset) : 0;
}

static int read_span(Cursor *row, void *userdata)
{
    const SpanReader *reader = userdata;
    uint16_t kind = wire_u16(row);
    Span span;

    span.from = read_place(reader, row);
    span.to = read_place(reader, row);
    span.count = cursor_u64(row);
    span.hits = cursor_u64(row);
    if (!row->failed && kind < N_FLOW_KINDS)
        spans_merge(&reader->flow->spans[kind], span);
    return 0;
}

int fleet_add_flow(Fleet *fleet, const ProfileObject *object, uint32_t number, Flow *flow,
                   Error *error)
{
#define KEYS "kind, from_binary, from_offset, to_binary, to_offset"
    SpanReader reader = { flow, schema_binary_key(false, object->identity, object->path), number };
    _cleanup_free_ char *rest =
        must_asprintf("AND (from_binary = %" PRIu64 " OR to_binary = %" PRIu64 ") GROUP BY " KEYS,
                      reader.key, reader.key);

    return fleet_query(fleet, KEYS ", sum(weight), sum(hits)", "spans", rest, read_span, &reader,
                       error);
}

static int read_count(Cursor *row, void *count)
{
    *(uint64_t *)count = cursor_u64(row);
    return 0;
}

int fleet_check_spans(Fleet *fleet, Error *error)
{
    uint64_t n = 0;

    int r = fleet_query(fleet, "count()", "spans", "", read_count, &n, error);
    if (r == 0 && n != fleet->n_spans)
        return error_set(error, -ENODATA,
                         "the fleet has %" PRIu64 " of these recordings' %" PRIu64
                         " counts of branches: " WHY_ROWS_ARE_MISSING,
                         n, fleet->n_spans);
    return r;
}
