/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A line that occurs once in each version is the same line, and so are its equal neighbours. The
 * gaps that this leaves are compared again, since more lines are unique within a gap. */
#include "client/pgo/portable/line-map.h"

#include "common/base/map.h"

#define DEPTH_MAX 4
#define LOOKAHEAD_LINES 32
#define DECLARATION_SEARCH_LINES 2000
#define OCCURS_OFTEN UINT64_MAX

/* Indexes into the lines of code, up to just before `end`. */
typedef struct Range {
    size_t begin, end;
} Range;

/* The new lines that stand where an old one was. */
typedef struct LinePair {
    Range new;
    bool is_same;
    bool is_replaced; /* `new` is one line, of a gap that kept its length */
} LinePair;

static bool try_pair(LineMap *map, size_t old, size_t new)
{
    if (map->pairs[old].is_same || map->is_taken[new] ||
        map->old->items[old].hash != map->new->lines.items[new].hash)
        return false;

    map->pairs[old] = (LinePair){ { new, new + 1 }, .is_same = true };
    map->is_taken[new] = true;
    map->n_same++;
    return true;
}

/* Maps each hash to its index plus 1, or to OCCURS_OFTEN. */
static void index_hashes(const CodeLines *lines, Range range, Map *index)
{
    for (size_t i = range.begin; i < range.end; i++) {
        uint32_t hash = lines->items[i].hash;

        map_put(index, hash, map_get(index, hash) ? OCCURS_OFTEN : i + 1);
    }
}

static bool pair_unique_lines(LineMap *map, Range old, Range new)
{
    _cleanup_(map_free) Map in_old = {}, in_new = {};
    bool has_any = false;

    index_hashes(map->old, old, &in_old);
    index_hashes(&map->new->lines, new, &in_new);
    for (size_t i = old.begin; i < old.end; i++) {
        uint32_t hash = map->old->items[i].hash;
        uint64_t found = map_get(&in_new, hash);

        if (found && found != OCCURS_OFTEN && map_get(&in_old, hash) != OCCURS_OFTEN)
            has_any |= try_pair(map, i, found - 1);
    }
    return has_any;
}

static void pair_neighbours(LineMap *map, Range old, Range new)
{
    const LinePair *pairs = map->pairs;

    for (size_t i = old.begin + 1; i < old.end; i++)
        if (pairs[i - 1].is_same && pairs[i - 1].new.end < new.end)
            try_pair(map, i, pairs[i - 1].new.end);
    for (size_t i = old.end - 1; i > old.begin; i--)
        if (pairs[i].is_same && pairs[i].new.begin > new.begin)
            try_pair(map, i - 1, pairs[i].new.begin - 1);
}

/* For a gap in which no line is unique. */
static void pair_in_order(LineMap *map, Range old, Range new)
{
    for (size_t i = old.begin; i < old.end; i++)
        for (size_t j = new.begin; j < MIN(new.end, new.begin + LOOKAHEAD_LINES); j++)
            if (try_pair(map, i, j)) {
                new.begin = j + 1;
                break;
            }
}

/* Moves *GAP on to the next run of unpaired lines in OLD. Returns false if there is none. */
static bool next_gap(const LineMap *map, Range old, Range *gap)
{
    gap->begin = MAX(gap->end, old.begin);
    while (gap->begin < old.end && map->pairs[gap->begin].is_same)
        gap->begin++;

    gap->end = gap->begin;
    while (gap->end < old.end && !map->pairs[gap->end].is_same)
        gap->end++;
    return gap->end > gap->begin;
}

/* Returns the unpaired lines of NEW that follow the line before GAP, or else those that precede the
 * line after it. */
static Range find_new_gap(const LineMap *map, Range old, Range new, Range gap)
{
    size_t begin = gap.begin > old.begin ? map->pairs[gap.begin - 1].new.end : new.begin;
    size_t end = begin;

    while (end < new.end && !map->is_taken[end])
        end++;
    if (end > begin)
        return (Range){ begin, end };

    begin = end = gap.end < old.end ? map->pairs[gap.end].new.begin : new.end;
    while (begin > new.begin && !map->is_taken[begin - 1])
        begin--;
    return (Range){ begin, end };
}

/* Pairs the equal lines at both ends, and takes them off. */
static void pair_ends(LineMap *map, Range *old, Range *new)
{
    while (old->begin < old->end && new->begin < new->end &&
           try_pair(map, old->begin, new->begin)) {
        old->begin++;
        new->begin++;
    }
    while (old->begin < old->end && new->begin < new->end &&
           try_pair(map, old->end - 1, new->end - 1)) {
        old->end--;
        new->end--;
    }
}

static void pair_lines(LineMap *map, Range old, Range new, int depth)
{
    /* Two files may end with the braces of different functions. */
    if (depth > 0)
        pair_ends(map, &old, &new);
    if (old.begin == old.end || new.begin == new.end)
        return;

    if (depth == DEPTH_MAX || !pair_unique_lines(map, old, new)) {
        pair_in_order(map, old, new);
        return;
    }
    pair_neighbours(map, old, new);
    for (Range gap = {}; next_gap(map, old, &gap);)
        pair_lines(map, gap, find_new_gap(map, old, new, gap), depth + 1);
}

void line_map_init(LineMap *map, const CodeLines *old_lines, const SourceCode *code)
{
    Range old = { 0, old_lines->n }, new = { 0, code->lines.n };

    *map = (LineMap){ .old = old_lines,
                      .new = code,
                      .pairs = must_calloc(old.end + 1, sizeof *map->pairs),
                      .is_taken = must_calloc(new.end + 1, sizeof *map->is_taken) };
    pair_lines(map, old, new, 0);

    for (Range gap = {}; next_gap(map, old, &gap);) {
        Range place = find_new_gap(map, old, new, gap);
        bool keeps_length = place.end - place.begin == gap.end - gap.begin;

        for (size_t i = gap.begin, j = place.begin; i < gap.end; i++, j++)
            map->pairs[i] = keeps_length ? (LinePair){ { j, j + 1 }, .is_replaced = true }
                                         : (LinePair){ .new = place };
    }
}

void line_map_done(LineMap *map)
{
    free(map->pairs);
    free(map->is_taken);
}

LineMatch line_map_find(const LineMap *map, uint32_t line)
{
    size_t after = VECTOR_UPPER_BOUND(map->old, number, line);

    if (after == 0)
        return (LineMatch){ line, true };

    const LinePair *pair = &map->pairs[after - 1];
    if (!pair->is_same && !pair->is_replaced)
        return (LineMatch){};

    uint32_t distance = line - map->old->items[after - 1].number;
    return (LineMatch){ map->new->lines.items[pair->new.begin].number + distance, pair->is_same };
}

/* The last candidate is taken, since a prototype or a call may have been added above. */
LineMatch line_map_find_declaration(const LineMap *map, uint32_t line, const char *name)
{
    size_t after = VECTOR_UPPER_BOUND(map->old, number, line);

    if (after == 0 || map->pairs[after - 1].is_same)
        return line_map_find(map, line);

    Range place = map->pairs[after - 1].new;
    for (size_t i = place.end; i > place.begin && place.end - i < DECLARATION_SEARCH_LINES; i--)
        if (source_code_declares(map->new, i - 1, name))
            return (LineMatch){ map->new->lines.items[i - 1].number, false };
    return (LineMatch){};
}
