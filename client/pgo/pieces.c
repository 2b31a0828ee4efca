/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/pieces.h"

typedef struct Row {
    uint64_t address;
    const char *path, *file; /* `file` has no directory */
    uint32_t line, column, discriminator;
    bool is_statement, is_end;
    bool
        is_folded; /* a linker has put another function's code, and its rows, at the same address */
} Row;

typedef VECTOR(Row) Rows;

/* The rows at one address, and where the next row is. */
typedef struct RowGroup {
    const Row *rows;
    size_t n;
    uint64_t end;
} RowGroup;

typedef struct Collector {
    const UnitCode *code;
    Pieces *instructions;
    Pieces markers;
    size_t *last_marker; /* for each scope: an index into `markers`, plus 1 */
} Collector;

/* Two sequences of rows that end at one address describe the same code. */
static void mark_folded_rows(Rows *rows)
{
    bool is_folded = false;

    for (size_t i = rows->n; i-- > 0;) {
        Row *row = &rows->items[i];

        if (row->is_end)
            is_folded = i + 1 < rows->n && row[1].is_end && row[1].address == row->address;
        row->is_folded = is_folded;
    }
}

static void read_rows(const UnitCode *code, Rows *rows)
{
    Dwarf_Lines *table;
    size_t n = 0;

    dwarf_getsrclines(&code->unit->die, &table, &n);
    for (size_t i = 0; i < n; i++) {
        Dwarf_Line *line = dwarf_onesrcline(table, i);
        const char *path = dwarf_linesrc(line, NULL, NULL);
        Row row = { .path = path,
                    .file = basename(path ?: ""),
                    .discriminator = debug_files_discriminator(code->files, line) };
        int number = 0, column = 0;

        dwarf_lineaddr(line, &row.address);
        dwarf_lineno(line, &number);
        dwarf_linecol(line, &column);
        dwarf_linebeginstatement(line, &row.is_statement);
        dwarf_lineendsequence(line, &row.is_end);
        row.line = (uint32_t)number;
        row.column = (uint32_t)column;
        VECTOR_PUSH(rows, row);
    }
    mark_folded_rows(rows);
}

static const ScopeFunction *function_of(const UnitCode *code, uint32_t scope)
{
    return &code->functions.scopes.items[scope - 1];
}

/* Returns the scope of the function that has the code at ADDRESS, or 0 unless that ran. */
static uint32_t find_root(const UnitCode *code, uint64_t address)
{
    uint32_t scope = owned_ranges_find(&code->unit->ranges, address);

    return scope && code->has_run[scope - 1] ? function_of(code, scope)->root : 0;
}

/* In a function without markers, as with -g1, GCC flags ordinary rows as statements. With them, it
 * mostly follows a marker with a row that is no statement, at the same address. */
static bool shows_markers(RowGroup group)
{
    return group.n > 1 && group.rows[group.n - 2].is_statement &&
           !group.rows[group.n - 1].is_statement;
}

static bool can_be_in(const UnitCode *code, const Row *row, uint32_t scope)
{
    const SourceFunction *function = &function_of(code, scope)->source;

    return row->line >= function->line && (!*function->file || streq(row->file, function->file));
}

static Piece make_piece(const UnitCode *code, const Row *row, uint32_t scope, uint64_t address)
{
    return (Piece){ scope,
                    row->line,
                    row->column,
                    discriminator_decode(code->producer, row->discriminator),
                    code_map_block(code->map, address),
                    address,
                    .count = code_map_count(code->map, address),
                    .path = row->path };
}

/* The last row at an address is the instruction's. Of folded functions, the scope's own rows are
 * those nearest to its first line. */
static const Row *choose_row(const UnitCode *code, RowGroup group, uint32_t scope)
{
    const Row *chosen = NULL;

    for (const Row *row = group.rows; row < group.rows + group.n; row++)
        if (can_be_in(code, row, scope) &&
            (!chosen || !row->is_folded || row->line <= chosen->line))
            chosen = row;
    return chosen ?: &group.rows[group.n - 1];
}

static void add_instructions_at(Collector *collector, RowGroup group, uint64_t address,
                                uint64_t end)
{
    const UnitCode *code = collector->code;
    uint32_t scope = owned_ranges_find(&code->unit->ranges, address);

    if (!scope || !code->has_run[scope - 1])
        return;

    Piece piece = make_piece(code, choose_row(code, group, scope), scope, address);
    piece.size = end - address;
    piece.branch = code_map_branch(code->map, address);
    piece.loop_start = code_map_loop_start(code->map, address);
    VECTOR_PUSH(collector->instructions, piece);
}

/* One row can cover several blocks. */
static void add_instructions(Collector *collector, RowGroup group)
{
    const AddressCounts *known = &collector->code->map->instructions;
    uint64_t address = group.rows->address;

    for (size_t i = VECTOR_UPPER_BOUND(known, address, address);
         i < known->n && known->items[i].address < group.end; i++) {
        add_instructions_at(collector, group, address, known->items[i].address);
        address = known->items[i].address;
    }
    add_instructions_at(collector, group, address, group.end);
}

/* Replaces *BEST by SCOPE or one of its callers, if that function begins nearer to the row. */
static void prefer_scope(const UnitCode *code, const Row *row, uint32_t scope, uint32_t *best)
{
    for (; scope; scope = code->unit->scopes.items[scope - 1].caller)
        if (can_be_in(code, row, scope) && (!*best || function_of(code, scope)->source.line >
                                                          function_of(code, *best)->source.line))
            *best = scope;
}

/* DWARF does not say in which inlined call a marker is. It is in one that touches its address. */
static uint32_t find_marker_scope(const UnitCode *code, const Row *row)
{
    const OwnedRanges *ranges = &code->unit->ranges;
    uint32_t here = owned_ranges_find(ranges, row->address), best = 0;
    uint32_t before = owned_ranges_find(ranges, row->address - 1);

    uint32_t root = function_of(code, here)->root;
    prefer_scope(code, row, here, &best);
    for (size_t i = VECTOR_UPPER_BOUND(ranges, start, row->address);
         i > 0 && ranges->items[i - 1].start == row->address; i--)
        if (function_of(code, ranges->items[i - 1].owner)->root == root)
            prefer_scope(code, row, ranges->items[i - 1].owner, &best);
    if (before && function_of(code, before)->root == root)
        prefer_scope(code, row, before, &best);
    return best;
}

/* Whether the block of the piece at INDEX has an instruction of MARKER's line, from there on in the
 * direction of STEP. */
static bool block_has_line(const Pieces *instructions, size_t index, int step, const Piece *marker)
{
    for (size_t i = index;
         i < instructions->n && instructions->items[i].block == instructions->items[index].block;
         i += step)
        if (instructions->items[i].scope == marker->scope &&
            instructions->items[i].line == marker->line &&
            instructions->items[i].discriminator.base == marker->discriminator.base)
            return true;
    return false;
}

/* A marker at the end of a block has the address of the next. Where jumps lead there, it matters
 * on which side of their label each marker is, and the instructions of its line tell. */
static void place_around_label(const Collector *collector, Piece *markers, size_t n)
{
    const Pieces *instructions = collector->instructions;
    uint64_t jumps = code_map_jumps(collector->code->map, markers->address);
    size_t here = VECTOR_UPPER_BOUND(instructions, address, markers->address) - 1;
    size_t n_before = 0, first_after = 0;

    if (jumps == 0)
        return;

    while (first_after < n && !block_has_line(instructions, here, 1, &markers[first_after]))
        first_after++;
    for (size_t i = 0; i < first_after; i++)
        if (block_has_line(instructions, here - 1, -1, &markers[i]))
            n_before = i + 1;

    for (size_t i = 0; i < n_before; i++) {
        markers[i].count -= MIN(jumps, markers[i].count);
        markers[i].block = instructions->items[here - 1].block;
    }
    for (size_t i = n_before; i < first_after; i++)
        markers[i].is_doubtful = true;
}

/* All statements of a macro have its position. */
static bool repeats(const Piece *marker, const Piece *last)
{
    return marker->line == last->line && marker->column == last->column &&
           marker->discriminator.base == last->discriminator.base &&
           marker->discriminator.copy == last->discriminator.copy && marker->block == last->block;
}

static void add_markers(Collector *collector, RowGroup group)
{
    const UnitCode *code = collector->code;
    _cleanup_vector_ Pieces found = {};

    for (const Row *row = group.rows; row < group.rows + group.n; row++) {
        uint32_t scope = row->is_statement ? find_marker_scope(code, row) : 0;

        if (scope)
            VECTOR_PUSH(&found, make_piece(code, row, scope, row->address));
    }
    if (found.n > 0)
        place_around_label(collector, found.items, found.n);

    VECTOR_FOREACH(marker, &found) {
        size_t *last = &collector->last_marker[marker->scope - 1];

        if (*last && repeats(marker, &collector->markers.items[*last - 1]))
            continue;
        marker->is_marker = true;
        VECTOR_PUSH(&collector->markers, *marker);
        *last = collector->markers.n;
    }
}

/* Steps GROUP to the next rows that share an address. It starts as zero. */
static bool next_group(const Rows *rows, RowGroup *group)
{
    const Row *row = group->rows ? group->rows + group->n : rows->items,
              *end = rows->items + rows->n;

    while (row < end && row->is_end)
        row++;
    *group = (RowGroup){ .rows = row };
    while (row < end && row->address == group->rows->address && !row->is_end)
        row++;
    if (row == end)
        return false;

    group->n = (size_t)(row - group->rows);
    group->end = row->address;
    return true;
}

void pieces_collect(const UnitCode *code, Pieces *pieces)
{
    _cleanup_free_ size_t *last_marker = must_calloc(code->unit->scopes.n, sizeof *last_marker);
    Collector collector = { code, pieces, .last_marker = last_marker };
    _cleanup_(map_free) Map has_markers = {};
    _cleanup_vector_ Rows rows = {};

    read_rows(code, &rows);
    if (rows.n == 0)
        return;

    for (RowGroup group = {}; next_group(&rows, &group);) {
        uint32_t root = shows_markers(group) ? find_root(code, group.rows->address) : 0;

        add_instructions(&collector, group);
        if (root && code->producer.gcc && counts_have_branches(code->map->counts))
            map_put(&has_markers, root, true);
    }
    for (RowGroup group = {}; has_markers.n > 0 && next_group(&rows, &group);)
        if (map_get(&has_markers, find_root(code, group.rows->address)))
            add_markers(&collector, group);

    VECTOR_APPEND(pieces, &collector.markers);
    vector_free(&collector.markers);
}
