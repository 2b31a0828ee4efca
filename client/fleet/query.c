/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Queries the summed stacks of a fleet's parts, and builds segments from the rows as they
 * arrive. */
#include <elf.h>
#include <inttypes.h>

#include "client/analysis/names.h"
#include "client/fleet/fleet.h"
#include "client/fleet/wire.h"

/* A view's own memory grows with the largest segment. */
#define SEGMENT_ITEMS (SEGMENT_ITEMS_MAX / 4)

/* The noise of a sum depends on how large its samples are, so `diff` and a stated error need the
 * sizes apart. */
#define BY_WEIGHT ", roundToExp2(intDivOrZero(weight, samples))"

typedef struct FleetSymbol {
    uint32_t binary; /* a number among the fleet's */
    uint64_t start, size;
    char *name;
    uint64_t key;
} FleetSymbol;

typedef struct StackQuery {
    Fleet *fleet;
    Detail detail;
    VECTOR(FleetSymbol) symbols;
    Map binary_by_key, symbol_by_key;
    uint64_t *samples_by_part;

    /* Of the current part. */
    Part *part;
    Map binaries;
    Interner processes, threads; /* numbered as their rows */

    /* Of its last segment. */
    Map symbol_ids, frame_ids;
    IdVector path; /* the nodes of the last stack, the outermost first */
} StackQuery;

typedef struct StackRow {
    uint32_t part;
    uint16_t event, flags;
    bool has_task;
    Texts lineage;
    char *thread, *cgroup;
    uint32_t uid;
    Cursor symbols, offsets;
    uint64_t samples, weight;
} StackRow;

static void stack_query_done(StackQuery *query)
{
    VECTOR_FOREACH(symbol, &query->symbols)
        free(symbol->name);
    vector_free(&query->symbols);
    map_free(&query->binary_by_key);
    map_free(&query->symbol_by_key);
    free(query->samples_by_part);
    map_free(&query->binaries);
    interner_free(&query->processes);
    interner_free(&query->threads);
    map_free(&query->symbol_ids);
    map_free(&query->frame_ids);
    vector_free(&query->path);
}

static void stack_row_done(StackRow *row)
{
    texts_free(&row->lineage);
    free(row->thread);
    free(row->cgroup);
}

static const char *keep(Fleet *fleet, const char *text)
{
    return interner_text(&fleet->texts, intern(&fleet->texts, 0, text));
}

static int read_binary(Cursor *row, void *userdata)
{
    StackQuery *query = userdata;
    Fleet *fleet = query->fleet;
    uint64_t key = cursor_u64(row);
    _cleanup_free_ char *kind = wire_text(row), *identity = wire_text(row), *path = wire_text(row);
    uint32_t machine = cursor_u32(row);
    Cursor segments = wire_array(row, sizeof(uint64_t));

    if (row->failed)
        return 0;

    FleetBinary binary = { .row = { keep(fleet, kind), keep(fleet, identity), keep(fleet, path),
                                    machine, 0 } };
    while (segments.left > 0) {
        uint64_t numbers[3];

        cursor_read(&segments, numbers, sizeof numbers);
        VECTOR_PUSH(&binary.segments, { .type = PT_LOAD,
                                        .offset = numbers[0],
                                        .address = numbers[1],
                                        .file_size = numbers[2] });
    }
    VECTOR_PUSH(&fleet->binaries, binary);
    map_put(&query->binary_by_key, key, fleet->binaries.n);
    return 0;
}

static int read_symbol(Cursor *row, void *userdata)
{
    StackQuery *query = userdata;
    uint64_t numbers[4];

    cursor_read(row, numbers, sizeof numbers);
    _cleanup_free_ char *name = wire_text(row);
    uint32_t binary = (uint32_t)map_get(&query->binary_by_key, numbers[1]);

    if (!row->failed && binary) {
        VECTOR_PUSH(&query->symbols,
                    { binary, numbers[2], numbers[3], TAKE_PTR(name), numbers[0] });
        map_put(&query->symbol_by_key, numbers[0], query->symbols.n);
    }
    return 0;
}

static uint32_t add_binary(StackQuery *query, uint32_t number)
{
    if (!map_get(&query->binaries, number)) {
        VECTOR_PUSH(&query->part->binaries, number);
        map_put(&query->binaries, number, query->part->binaries.n);
    }
    return (uint32_t)map_get(&query->binaries, number);
}

static void begin_segment(StackQuery *query)
{
    VECTOR_PUSH(&query->part->segments, {});
    map_free(&query->symbol_ids);
    map_free(&query->frame_ids);
    query->path.n = 0;
}

static void begin_part(StackQuery *query, Part *part)
{
    query->part = part;
    map_free(&query->binaries);
    interner_free(&query->processes);
    interner_free(&query->threads);
    begin_segment(query);
}

/* "" if it has none. */
static const char *find_symbol_file(const StackQuery *query, const FleetSymbol *symbol)
{
    uint64_t number = map_get(&query->symbol_by_key, schema_symbol_file_key(symbol->key));

    return number ? query->symbols.items[number - 1].name : "";
}

/* NUMBER is a position in the query's `symbols`, from 1. */
static uint32_t add_frame(StackQuery *query, Segment *segment, uint32_t number, uint32_t offset)
{
    const FleetSymbol *symbol = &query->symbols.items[number - 1];
    uint64_t id = map_get(&query->frame_ids, map_key(number, offset));

    if (id)
        return (uint32_t)id;

    bool has_bounds = *symbol->name || symbol->size > 0;
    SegmentFrame frame = { add_binary(query, symbol->binary),
                           (uint32_t)map_get(&query->symbol_ids, number),
                           has_bounds ? offset & ~SCHEMA_SCRIPT_OFFSET : symbol->start };
    if (has_bounds && !frame.symbol) {
        frame.symbol =
            segment_add_symbol(segment, frame.binary, symbol->start, symbol->size, symbol->name);
        segment_set_symbol_file(segment, frame.symbol, find_symbol_file(query, symbol));
        map_put(&query->symbol_ids, number, frame.symbol);
    }
    VECTOR_PUSH(&segment->frames, frame);
    map_put(&query->frame_ids, map_key(number, offset), segment->frames.n);
    return (uint32_t)segment->frames.n;
}

/* The rows are sorted, so a stack shares its nodes with the one before. */
static int add_stack(StackQuery *query, Segment *segment, StackRow *row, uint32_t *ret)
{
    IdVector *path = &query->path;
    uint32_t node = 0;

    for (size_t depth = 0; row->symbols.left > 0; depth++) {
        uint32_t number = (uint32_t)map_get(&query->symbol_by_key, cursor_u64(&row->symbols));
        if (!number)
            return -ENODATA;

        uint32_t frame = add_frame(query, segment, number, cursor_u32(&row->offsets));
        if (depth == path->n || segment->nodes.items[path->items[depth] - 1].frame != frame) {
            VECTOR_PUSH(&segment->nodes, { node, frame });
            path->n = depth;
            VECTOR_PUSH(path, (uint32_t)segment->nodes.n);
        }
        node = path->items[depth];
    }
    *ret = node;
    return 0;
}

static uint32_t add_process(StackQuery *query, uint32_t parent, const char *name,
                            const StackRow *row)
{
    _cleanup_free_ char *key = must_asprintf("%zu %s%s", strlen(name), name, row->cgroup ?: "");
    uint32_t id = intern(&query->processes, map_key(parent, row->uid), key);

    if (id > query->part->processes.n)
        VECTOR_PUSH(
            &query->part->processes,
            { parent, 0, keep(query->fleet, name), TIME_UNKNOWN, TIME_UNKNOWN,
              row->uid != UID_UNKNOWN, row->uid,
              .cgroup = row->cgroup && *row->cgroup ? keep(query->fleet, row->cgroup) : NULL });
    return id;
}

static uint32_t add_thread(StackQuery *query, const StackRow *row)
{
    uint32_t process = row->lineage.n == 0 ? add_process(query, 0, NAME_UNKNOWN, row) : 0;

    VECTOR_FOREACH(name, &row->lineage)
        process = add_process(query, process, *name, row);

    uint32_t id = intern(&query->threads, process, row->thread ?: "");
    if (id > query->part->threads.n)
        VECTOR_PUSH(&query->part->threads, { process, 0, keep(query->fleet, row->thread ?: ""),
                                             TIME_UNKNOWN, TIME_UNKNOWN });
    return id;
}

/* stack_keys() and parse_stack_row() must agree on the columns. */

/* Returns the key for as much of a stack's COLUMN as DETAIL asks for. */
static char *stack_key(Detail detail, const char *column)
{
    if (detail & DETAIL_CALLERS)
        return must_asprintf(", %s", column);
    if (detail & DETAIL_NATIVE_LEAF)
        return must_asprintf(", arraySlice(arrayFilter((x, y) -> y < %u, %s, offsets), -1)",
                             SCHEMA_SCRIPT_OFFSET, column);
    return must_asprintf(", arraySlice(%s, -1)", column);
}

static char *stack_keys(Detail detail)
{
    _cleanup_free_ char *symbols = stack_key(detail, "symbols"),
                        *offsets = stack_key(detail, "offsets");
    bool has_stack = detail & DETAIL_STACK;

    return must_asprintf("part%s%s, event, flags, %s%s%s", has_stack ? symbols : "",
                         has_stack && (detail & DETAIL_OFFSETS) ? offsets : "",
                         detail & DETAIL_ANCESTORS ? "lineage"
                         : detail & DETAIL_PROCESS ? "arraySlice(lineage, -1)"
                                                   : "toUInt16(notEmpty(lineage))",
                         detail & DETAIL_THREAD ? ", thread" : "",
                         detail & DETAIL_ORIGIN ? ", uid, cgroup" : "");
}

static void parse_stack_row(Detail detail, Cursor *cursor, StackRow *row)
{
    row->part = cursor_u32(cursor);
    if (detail & DETAIL_STACK)
        row->symbols = wire_array(cursor, sizeof(uint64_t));
    if ((detail & DETAIL_STACK) && (detail & DETAIL_OFFSETS))
        row->offsets = wire_array(cursor, sizeof(uint32_t));
    row->event = wire_u16(cursor);
    row->flags = wire_u16(cursor);
    if (detail & (DETAIL_ANCESTORS | DETAIL_PROCESS))
        wire_texts(cursor, &row->lineage);
    else
        row->has_task = wire_u16(cursor);
    row->has_task |= row->lineage.n > 0;
    if (detail & DETAIL_THREAD)
        row->thread = wire_text(cursor);
    row->uid = detail & DETAIL_ORIGIN ? cursor_u32(cursor) : UID_UNKNOWN;
    if (detail & DETAIL_ORIGIN)
        row->cgroup = wire_text(cursor);
    row->samples = cursor_u64(cursor);
    row->weight = cursor_u64(cursor);
}

static void add_samples(Segment *segment, SegmentSample sample, uint64_t n, uint64_t weight)
{
    for (; n > 0; n -= sample.count, weight -= sample.weight) {
        sample.count = (uint32_t)MIN(n, UINT32_MAX);
        sample.weight = sample.count == n ? weight : weight / n * sample.count;
        VECTOR_PUSH(&segment->samples, sample);
    }
}

static int read_stack(Cursor *cursor, void *userdata)
{
    _cleanup_(stack_row_done) StackRow row = {};
    StackQuery *query = userdata;
    Fleet *fleet = query->fleet;

    parse_stack_row(query->detail, cursor, &row);
    if (cursor->failed || row.part >= fleet->parts.n)
        return -EBADMSG;

    Part *part = &fleet->parts.items[row.part];
    if (part < query->part || row.event == 0 || row.event > part->events.n ||
        row.symbols.left > LIMIT_FRAMES * sizeof(uint64_t) || row.samples >> 44)
        return -EBADMSG;
    if (part != query->part)
        begin_part(query, part);

    Segment *segment = &part->segments.items[part->segments.n - 1];
    SegmentSample sample = { .thread = row.has_task ? add_thread(query, &row) : 0,
                             .event = row.event,
                             .flags = (row.flags & SAMPLE_STORED_FLAGS) | SAMPLE_SUM };

    /* A stack without its names shows as samples that are missing. */
    if (add_stack(query, segment, &row, &sample.stack) == 0) {
        add_samples(segment, sample, row.samples, row.weight);
        query->samples_by_part[row.part] += row.samples;
    }
    if (MAX(segment->nodes.n, segment->samples.n) >= SEGMENT_ITEMS)
        begin_segment(query);
    return 0;
}

/* A binary keeps the path at which it first ran, as in a merge of files. */
static int fetch_names(StackQuery *query, Error *error)
{
    return fleet_query(query->fleet,
                       "binary, argMin(kind, seen), any(identity), argMin(path, seen), "
                       "max(machine), argMax(segments, length(segments))",
                       "binaries", "GROUP BY binary ORDER BY min(seen), binary", read_binary, query,
                       error)
               ?: fleet_query(query->fleet, "symbol, any(binary), any(start), max(size), any(name)",
                              "symbols", "GROUP BY symbol", read_symbol, query, error);
}

static int check_totals(const StackQuery *query, Error *error)
{
    const Fleet *fleet = query->fleet;
    uint64_t found = 0, expected = 0;
    bool is_whole = true;

    for (size_t i = 0; i < fleet->parts.n; i++) {
        found += query->samples_by_part[i];
        expected += fleet->parts.items[i].n_samples;
        is_whole &= query->samples_by_part[i] == fleet->parts.items[i].n_samples;
    }
    if (found > expected)
        return error_set(error, -ENODATA,
                         "the fleet has %" PRIu64 " samples where these recordings have %" PRIu64
                         ": an insert was repeated, as by a proxy; see fleet.md",
                         found, expected);
    if (!is_whole)
        return error_set(error, -ENODATA,
                         "the fleet has %" PRIu64 " of these recordings' %" PRIu64
                         " samples: " WHY_ROWS_ARE_MISSING,
                         found, expected);
    return 0;
}

static bool needs_sizes(const Fleet *fleet)
{
    VECTOR_FOREACH(part, &fleet->parts)
        VECTOR_FOREACH(event, &part->events)
            if (event_traits(event_kind_named(*event))->states_error)
                return true;
    return fleet->is_for_diff;
}

int fleet_fetch(Fleet *fleet, Detail detail, Error *error)
{
    _cleanup_(stack_query_done) StackQuery query = { fleet, .detail = detail };

    if (detail & DETAIL_INSTANCE)
        return error_set(error, -EINVAL,
                         "a fleet keeps sums, without the time, CPU and pid of each sample; this "
                         "needs the recordings themselves");
    /* Whole stacks serve for either kind of leaf. */
    if (detail & DETAIL_CALLERS)
        detail &= ~DETAIL_NATIVE_LEAF;
    Detail held = fleet->detail & DETAIL_CALLERS ? fleet->detail | (detail & DETAIL_NATIVE_LEAF)
                                                 : fleet->detail;
    if (fleet->has_result && !(detail & ~held) && !((detail ^ held) & DETAIL_NATIVE_LEAF))
        return 0;

    fleet_drop_result(fleet);
    int r = detail & DETAIL_STACK ? fetch_names(&query, error) : 0;
    if (r < 0)
        return r;

    /* The first part has all binaries, also those that only branch stacks are in. */
    query.samples_by_part = must_calloc(fleet->parts.n, sizeof *query.samples_by_part);
    begin_part(&query, fleet->parts.items);
    for (uint32_t number = 1; number <= fleet->binaries.n; number++)
        add_binary(&query, number);

    _cleanup_free_ char *keys = stack_keys(detail);
    _cleanup_free_ char *columns = must_asprintf("%s, sum(samples), sum(weight)", keys);
    _cleanup_free_ char *rest =
        must_asprintf("GROUP BY %s%s ORDER BY %s", keys, needs_sizes(fleet) ? BY_WEIGHT : "", keys);

    r = fleet_query(fleet, columns, "stacks", rest, read_stack, &query, error)
            ?: check_totals(&query, error);
    fleet->has_result = r == 0;
    fleet->detail = detail;
    return r;
}
