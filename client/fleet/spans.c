/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/fleet/spans.h"

#include <inttypes.h>

#include "client/fleet/wire.h"
#include "common/base/alloc.h"

typedef struct SpanReader {
    uint64_t binary;
    BranchSumVisitor *visit;
    void *userdata;
} SpanReader;

static int read_span(Cursor *row, void *userdata)
{
    const SpanReader *reader = userdata;
    BranchSum sum;

    sum.kind = wire_u16(row);
    sum.has_from = cursor_u64(row) == reader->binary;
    sum.from = cursor_u64(row);
    sum.has_to = cursor_u64(row) == reader->binary;
    sum.to = cursor_u64(row);
    sum.weight = cursor_u64(row);
    sum.hits = cursor_u64(row);
    if (!row->failed)
        reader->visit(&sum, reader->userdata);
    return 0;
}

int fleet_visit_spans(Fleet *fleet, uint64_t binary, BranchSumVisitor *visit, void *userdata,
                      Error *error)
{
#define KEYS "kind, from_binary, from_offset, to_binary, to_offset"
    SpanReader reader = { binary, visit, userdata };
    _cleanup_free_ char *rest =
        must_asprintf("AND (from_binary = %" PRIu64 " OR to_binary = %" PRIu64 ") GROUP BY " KEYS,
                      binary, binary);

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
