/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A position is a column of a line, with a discriminator. Each marker or call at a position is one
 * copy of its statement, so those add up. Other instructions of one copy all ran equally often, so
 * they give their highest count. */
#include "client/pgo/estimate.h"

/* What chance may add to a count. */
#define NOISE_SHARE 4
#define NOISE_COUNT (UINT64_C(3) * COUNT_PER_HIT)

typedef enum Evidence {
    EVIDENCE_NONE,
    /* Instructions in a block that has markers, and so a better count. They may have been moved
     * there from a conditional statement. */
    EVIDENCE_MOVABLE,
    EVIDENCE_INSTRUCTIONS,
    EVIDENCE_CALLS, /* which are never moved */
    EVIDENCE_MARKERS,
} Evidence;

typedef struct Position {
    uint32_t column, base;
    Evidence evidence; /* the best that there is, from which `count` comes */
    uint64_t count;
    bool is_needed; /* see Estimate's `is_redundant` */
} Position;

typedef VECTOR(Position) Positions;

/* The keys are a scope and a block. */
typedef struct BlockFacts {
    Map has_marker, has_jump;
} BlockFacts;

typedef struct PieceRange {
    const Piece *begin, *end;
} PieceRange;

/* Discriminators mean something only to a compiler of the kind that has assigned them. The lowest
 * count of a line's plain samples would mostly be zero. */
LineRule line_rule_choose(uint32_t reader, uint32_t gcc_producer, bool has_branch_stacks)
{
    if (reader == READER_LLVM)
        return gcc_producer ? LINE_RULE_HIGHEST : LINE_RULE_EACH_BLOCK;
    if (MIN(reader, gcc_producer) >= GCC_WITH_DISCRIMINATORS)
        return LINE_RULE_EACH_BLOCK;
    if (reader < GCC_WITH_DISCRIMINATORS && has_branch_stacks)
        return LINE_RULE_LOWEST;
    return LINE_RULE_HIGHEST;
}

static int compare_positions(const Piece *a, const Piece *b)
{
    return COMPARE(a->scope, b->scope) ?: COMPARE(a->line, b->line) ?: COMPARE(a->discriminator.base, b->discriminator.base) ?: COMPARE(a->column, b->column);
}

static int compare_pieces(const void *left, const void *right)
{
    const Piece *a = left, *b = right;

    return compare_positions(a, b) ?: COMPARE(a->discriminator.copy, b->discriminator.copy);
}

static Evidence evidence_of(const Piece *piece, const BlockFacts *facts)
{
    if (piece->is_marker)
        return piece->is_doubtful ? EVIDENCE_NONE : EVIDENCE_MARKERS;
    if (piece->branch == BRANCH_CALL)
        return EVIDENCE_CALLS;
    if (piece->count > 0 && piece->branch == BRANCH_NONE &&
        map_get(&facts->has_marker, map_key(piece->scope, piece->block)))
        return EVIDENCE_MOVABLE;
    return EVIDENCE_INSTRUCTIONS;
}

static uint64_t count_position(PieceRange pieces, const BlockFacts *facts, Evidence evidence)
{
    uint64_t sum = 0, highest = 0;
    uint32_t copy = 0;

    for (const Piece *piece = pieces.begin; piece < pieces.end; piece++) {
        if (evidence_of(piece, facts) != evidence)
            continue;
        if (evidence >= EVIDENCE_CALLS ||
            TAKE_VALUE(copy, piece->discriminator.copy) != piece->discriminator.copy)
            sum += TAKE_VALUE(highest, 0);
        highest = MAX(highest, piece->count * piece->discriminator.factor);
    }
    return sum + highest;
}

static Position make_position(PieceRange pieces, const BlockFacts *facts)
{
    Position position = { pieces.begin->column, .base = pieces.begin->discriminator.base };
    bool has_doubt = false;

    for (const Piece *piece = pieces.begin; piece < pieces.end; piece++)
        has_doubt |= piece->is_doubtful;

    /* A sum of markers is worth nothing if one of them is missing. */
    for (const Piece *piece = pieces.begin; piece < pieces.end; piece++) {
        Evidence evidence =
            piece->is_marker && has_doubt ? EVIDENCE_NONE : evidence_of(piece, facts);

        position.evidence = MAX(position.evidence, evidence);
        position.is_needed |=
            evidence == EVIDENCE_INSTRUCTIONS || evidence == EVIDENCE_CALLS ||
            (piece->is_marker && !map_get(&facts->has_jump, map_key(piece->scope, piece->block)));
    }
    position.count = count_position(pieces, facts, position.evidence);
    return position;
}

/* Fills POSITIONS with those of the first line in *REST, and takes that line off. */
static void take_line(PieceRange *rest, const BlockFacts *facts, Positions *positions)
{
    const Piece *first = rest->begin;

    positions->n = 0;
    while (rest->begin < rest->end && rest->begin->scope == first->scope &&
           rest->begin->line == first->line) {
        PieceRange same = { rest->begin, rest->begin };

        while (same.end < rest->end && compare_positions(same.begin, same.end) == 0)
            same.end++;
        VECTOR_PUSH(positions, make_position(same, facts));
        rest->begin = same.end;
    }
}

/* Returns the leftmost of the positions with the best evidence, or NULL. */
static const Position *find_first(const Positions *positions)
{
    const Position *first = NULL;

    VECTOR_FOREACH(position, positions)
        if (!first || position->evidence > first->evidence ||
            (position->evidence == first->evidence && position->column < first->column))
            first = position;
    return first && first->evidence != EVIDENCE_NONE ? first : NULL;
}

static uint64_t count_next_statements(PieceRange rest, uint32_t scope)
{
    const Piece *found = NULL;
    uint64_t sum = 0;

    for (const Piece *piece = rest.begin;
         piece < rest.end && piece->scope == scope && (!found || piece->line == found->line);
         piece++)
        if (piece->is_marker) {
            found = piece;
            sum += piece->count * piece->discriminator.factor;
        }
    return sum;
}

/* Returns how often the jumps from a LINE back to itself ran. */
static uint64_t count_own_loops(PieceRange line)
{
    _cleanup_(map_free) Map by_start = {};
    uint64_t sum = 0;

    for (const Piece *piece = line.begin; piece < line.end; piece++)
        if (piece->loop_start)
            map_add(&by_start, piece->loop_start, piece->count * piece->discriminator.factor);
    for (const Piece *piece = line.begin; piece < line.end && by_start.n > 0; piece++) {
        sum += map_get(&by_start, piece->address);
        map_remove(&by_start, piece->address);
    }
    return sum;
}

static uint64_t with_noise(uint64_t count)
{
    return count + count / NOISE_SHARE + NOISE_COUNT;
}

/* Compilers merge identical code, such as the `return` after many an `if`, and keep one of its
 * lines. No part of a line runs more often than its first statement and the body of its loop, which
 * is on the next line or on the same. Returns whether the line has a whole loop. */
static bool discard_merged_code(Positions *positions, PieceRange line, PieceRange rest)
{
    const Position *first = find_first(positions);

    if (!first || first->evidence != EVIDENCE_MARKERS)
        return false;

    uint64_t limit = first->count + count_next_statements(rest, line.begin->scope);
    uint64_t loops = count_own_loops(line);
    bool has_whole_loop = loops > with_noise(limit);

    VECTOR_FOREACH(position, positions)
        if (position->count > with_noise(limit + (has_whole_loop ? loops : 0)))
            position->evidence = EVIDENCE_NONE;
    return has_whole_loop;
}

static void add_blocks(const Positions *positions, Estimate estimate, Estimates *estimates)
{
    const Position *end = positions->items + positions->n;

    for (const Position *position = positions->items; position < end;) {
        Position best = *position;
        bool is_needed = false;

        for (; position < end && position->base == best.base; position++) {
            is_needed |= position->is_needed;
            if (position->evidence > best.evidence ||
                (position->evidence == best.evidence && position->count > best.count))
                best = *position;
        }

        estimate.discriminator = best.base;
        estimate.count = best.count;
        estimate.is_redundant = !is_needed && best.count > 0;
        if (best.evidence != EVIDENCE_NONE)
            VECTOR_PUSH(estimates, estimate);
    }
}

static uint64_t count_whole_line(const Positions *positions, const Position *first, LineRule rule)
{
    Evidence least = MIN(first->evidence, EVIDENCE_INSTRUCTIONS);
    uint64_t count = first->count;

    VECTOR_FOREACH(position, positions)
        if (rule == LINE_RULE_LOWEST && position->evidence >= least)
            count = MIN(count, position->count);
        else if (rule == LINE_RULE_HIGHEST && position->evidence == first->evidence)
            count = MAX(count, position->count);
    return count;
}

void estimate_lines(Pieces *pieces, LineRule rule, Estimates *estimates)
{
    _cleanup_vector_ Positions positions = {};
    BlockFacts facts = {};

    if (pieces->n == 0)
        return;

    VECTOR_FOREACH(piece, pieces)
        if (piece->is_marker || piece->branch == BRANCH_JUMP)
            map_put(piece->is_marker ? &facts.has_marker : &facts.has_jump,
                    map_key(piece->scope, piece->block), true);

    VECTOR_SORT(pieces, compare_pieces);
    for (PieceRange rest = { pieces->items, pieces->items + pieces->n }; rest.begin < rest.end;) {
        Estimate estimate = { rest.begin->scope, .line = rest.begin->line };
        const Piece *begin = rest.begin;

        take_line(&rest, &facts, &positions);
        bool has_whole_loop =
            discard_merged_code(&positions, (PieceRange){ begin, rest.begin }, rest);

        const Position *first = find_first(&positions);
        if (!first || estimate.line == 0)
            continue;

        estimate.first = first->count;
        if (rule == LINE_RULE_EACH_BLOCK) {
            add_blocks(&positions, estimate, estimates);
        } else {
            estimate.count = count_whole_line(&positions, first, rule);

            /* No other line would tell that a loop which is seldom entered runs at all. */
            if (has_whole_loop && estimate.count == 0)
                estimate.count = count_whole_line(&positions, first, LINE_RULE_HIGHEST);
            VECTOR_PUSH(estimates, estimate);
        }
    }
    map_free(&facts.has_marker);
    map_free(&facts.has_jump);
}
