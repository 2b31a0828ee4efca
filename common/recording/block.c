/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/recording/block.h"

#include <zstd.h>

#include "common/base/bounds.h"
#include "common/base/cursor.h"

#define BLOCK_BYTES_MAX (128 * MIB)
#define COMPRESSION_LEVEL 3

/* The numbers are part of the format. */
typedef enum Column {
    COLUMN_SYMBOL_BINARY = 0,
    COLUMN_SYMBOL_START = 1,
    COLUMN_SYMBOL_SIZE = 2,
    COLUMN_SYMBOL_NAME = 3,
    COLUMN_FRAME_BINARY = 4,
    COLUMN_FRAME_SYMBOL = 5,
    COLUMN_FRAME_OFFSET = 6,
    COLUMN_NODE_PARENT = 7,
    COLUMN_NODE_FRAME = 8,
    COLUMN_SAMPLE_TIME = 9,
    COLUMN_SAMPLE_WEIGHT = 10,
    COLUMN_SAMPLE_THREAD = 11,
    COLUMN_SAMPLE_STACK = 12,
    COLUMN_SAMPLE_CPU = 13,
    COLUMN_SAMPLE_EVENT = 14,
    COLUMN_SAMPLE_FLAGS = 15,
    COLUMN_BRANCH_STACK_TIME = 16,
    COLUMN_BRANCH_STACK_WEIGHT = 17,
    COLUMN_BRANCH_STACK_THREAD = 18,
    COLUMN_BRANCH_STACK_START = 19,
    COLUMN_BRANCH_STACK_END = 20,
    COLUMN_BRANCH_STACK_INSTRUCTIONS = 21,
    COLUMN_BRANCH_STACK_LENGTH = 22,
    COLUMN_BRANCH_ENDS = 23,
    COLUMN_SYMBOL_FILE = 24, /* optional */
    N_COLUMNS,
} Column;

static uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static uint64_t unzigzag(uint64_t code)
{
    return code >> 1 ^ -(code & 1);
}

/* Items are mostly first used in the order of their ids, so "the next unused one" is coded as 0. */
static uint64_t encode_reference(uint64_t id, uint64_t *highest)
{
    if (id != *highest + 1)
        return id + 1;
    ++*highest;
    return 0;
}

static uint64_t decode_reference(uint64_t code, uint64_t *highest)
{
    return code == 0 ? ++*highest : code - 1;
}

static void encode_tree(const Segment *segment, SegmentMark from, Buffer *columns)
{
    bool has_files = false;

    for (size_t i = from.symbols; i < segment->symbols.n; i++) {
        const SegmentSymbol *symbol = &segment->symbols.items[i];
        buffer_append_varint(&columns[COLUMN_SYMBOL_BINARY], symbol->binary);
        buffer_append_varint(&columns[COLUMN_SYMBOL_START], symbol->start);
        buffer_append_varint(&columns[COLUMN_SYMBOL_SIZE], symbol->size);
        buffer_append_string(&columns[COLUMN_SYMBOL_NAME], segment_symbol_name(segment, symbol));
        has_files |= symbol->file != 0;
    }
    for (size_t i = from.symbols; has_files && i < segment->symbols.n; i++)
        buffer_append_string(&columns[COLUMN_SYMBOL_FILE],
                             segment_symbol_file(segment, &segment->symbols.items[i]));

    uint64_t highest = from.symbols;
    for (size_t i = from.frames; i < segment->frames.n; i++) {
        const SegmentFrame *frame = &segment->frames.items[i];
        buffer_append_varint(&columns[COLUMN_FRAME_BINARY], frame->binary);
        buffer_append_varint(&columns[COLUMN_FRAME_SYMBOL],
                             encode_reference(frame->symbol, &highest));
        buffer_append_varint(&columns[COLUMN_FRAME_OFFSET], frame->offset);
    }

    highest = from.frames;
    for (size_t i = from.nodes; i < segment->nodes.n; i++) {
        const SegmentNode *node = &segment->nodes.items[i];
        buffer_append_varint(&columns[COLUMN_NODE_PARENT], i - node->parent);
        buffer_append_varint(&columns[COLUMN_NODE_FRAME], encode_reference(node->frame, &highest));
    }
}

static void encode_samples(const Segment *segment, SegmentMark from, Buffer *columns)
{
    SegmentSample last = {};

    for (size_t i = from.samples; i < segment->samples.n; i++) {
        const SegmentSample *sample = &segment->samples.items[i];
        buffer_append_varint(&columns[COLUMN_SAMPLE_TIME], zigzag(sample->time - last.time));
        buffer_append_varint(&columns[COLUMN_SAMPLE_WEIGHT], zigzag(sample->weight - last.weight));
        buffer_append_varint(&columns[COLUMN_SAMPLE_THREAD],
                             zigzag((uint64_t)sample->thread - last.thread));
        buffer_append_varint(&columns[COLUMN_SAMPLE_STACK],
                             zigzag((uint64_t)sample->stack - last.stack));
        buffer_append_varint(&columns[COLUMN_SAMPLE_CPU], sample->cpu);
        buffer_append_varint(&columns[COLUMN_SAMPLE_EVENT], sample->event);
        buffer_append_varint(&columns[COLUMN_SAMPLE_FLAGS], sample->flags);
        last = *sample;
    }
}

static void encode_branch_stacks(const Segment *segment, SegmentMark from, Buffer *columns)
{
    BranchStack last = {};

    for (size_t i = from.branch_stacks; i < segment->branch_stacks.n; i++) {
        const BranchStack *branch_stack = &segment->branch_stacks.items[i];
        buffer_append_varint(&columns[COLUMN_BRANCH_STACK_TIME],
                             zigzag(branch_stack->time - last.time));
        buffer_append_varint(&columns[COLUMN_BRANCH_STACK_WEIGHT],
                             zigzag(branch_stack->weight - last.weight));
        buffer_append_varint(&columns[COLUMN_BRANCH_STACK_THREAD],
                             zigzag((uint64_t)branch_stack->thread - last.thread));
        buffer_append_varint(&columns[COLUMN_BRANCH_STACK_START], branch_stack->start);
        buffer_append_varint(&columns[COLUMN_BRANCH_STACK_END], branch_stack->end);
        buffer_append_varint(&columns[COLUMN_BRANCH_STACK_INSTRUCTIONS],
                             branch_stack->instructions);
        buffer_append_varint(&columns[COLUMN_BRANCH_STACK_LENGTH], branch_stack->n_branches);
        for (size_t k = branch_stack->first_branch;
             k < branch_stack->first_branch + branch_stack->n_branches; k++) {
            buffer_append_varint(&columns[COLUMN_BRANCH_ENDS], segment->branches.items[k].from);
            buffer_append_varint(&columns[COLUMN_BRANCH_ENDS], segment->branches.items[k].to);
        }
        last = *branch_stack;
    }
}

void block_encode(const Segment *segment, SegmentMark from, Buffer *out)
{
    Buffer columns[N_COLUMNS] = {};

    encode_tree(segment, from, columns);
    encode_samples(segment, from, columns);
    encode_branch_stacks(segment, from, columns);

    out->n = 0;
    buffer_append_varint(out, segment->symbols.n - from.symbols);
    buffer_append_varint(out, segment->frames.n - from.frames);
    buffer_append_varint(out, segment->nodes.n - from.nodes);
    buffer_append_varint(out, segment->samples.n - from.samples);
    for (size_t i = 0; i < N_COLUMNS; i++) {
        if (columns[i].n == 0)
            continue;
        buffer_append_varint(out, i);
        buffer_append_varint(out, columns[i].n);
        buffer_append(out, columns[i].items, columns[i].n);
        vector_free(&columns[i]);
    }
}

/* Fails COLUMN unless VALUE lies between LOW and HIGH. */
static uint32_t bounded(Cursor *column, uint64_t value, uint64_t low, uint64_t high)
{
    if (value < low || value > high)
        cursor_fail(column);
    return (uint32_t)value;
}

static inline uint32_t read_bounded(Cursor *column, uint64_t high)
{
    return bounded(column, cursor_varint(column), 0, high);
}

static inline uint32_t read_reference(Cursor *column, uint64_t *highest, uint64_t low,
                                      uint64_t high)
{
    return bounded(column, decode_reference(cursor_varint(column), highest), low, high);
}

static inline uint32_t read_difference(Cursor *column, uint64_t last, uint64_t high)
{
    return bounded(column, last + unzigzag(cursor_varint(column)), 0, high);
}

static void decode_tree(Segment *segment, SegmentMark added, Cursor *columns)
{
    SegmentMark from = segment_mark(segment);
    bool has_files = columns[COLUMN_SYMBOL_FILE].left > 0;

    for (size_t i = 0; i < added.symbols; i++) {
        uint32_t binary = read_bounded(&columns[COLUMN_SYMBOL_BINARY], UINT32_MAX);
        uint64_t start = cursor_varint(&columns[COLUMN_SYMBOL_START]);
        uint64_t size = cursor_varint(&columns[COLUMN_SYMBOL_SIZE]);
        uint32_t id = segment_add_symbol(segment, binary, start, size,
                                         cursor_string(&columns[COLUMN_SYMBOL_NAME]));

        if (has_files)
            segment_set_symbol_file(segment, id, cursor_string(&columns[COLUMN_SYMBOL_FILE]));
    }

    uint64_t highest = from.symbols;
    for (size_t i = 0; i < added.frames; i++) {
        SegmentFrame frame = {
            .binary = read_bounded(&columns[COLUMN_FRAME_BINARY], UINT32_MAX),
            .symbol =
                read_reference(&columns[COLUMN_FRAME_SYMBOL], &highest, 0, segment->symbols.n),
            .offset = cursor_varint(&columns[COLUMN_FRAME_OFFSET]),
        };
        VECTOR_PUSH(&segment->frames, frame);
    }

    highest = from.frames;
    for (size_t i = from.nodes; i < from.nodes + added.nodes; i++) {
        SegmentNode node = {
            .parent = (uint32_t)i - read_bounded(&columns[COLUMN_NODE_PARENT], i),
            .frame = read_reference(&columns[COLUMN_NODE_FRAME], &highest, 1, segment->frames.n),
        };
        VECTOR_PUSH(&segment->nodes, node);
    }
}

/* Sets MEMBER of each new sample to VALUE, which may use `column` and the sample's `last` value. A
 * column at a time, its cursor can stay in registers. */
#define DECODE_SAMPLES(id, member, value)                                                          \
    do {                                                                                           \
        Cursor column = columns[id];                                                               \
        uint64_t last = 0;                                                                         \
        for (size_t i = 0; i < n; i++)                                                             \
            samples[i].member = (__typeof__(samples->member))(last = (value));                     \
        columns[id] = column;                                                                      \
    } while (0)

static void decode_samples(Segment *segment, size_t n, Cursor *columns)
{
    size_t n_nodes = segment->nodes.n;

    VECTOR_RESERVE(&segment->samples, n);
    SegmentSample *samples = segment->samples.items + segment->samples.n;
    segment->samples.n += n;

    DECODE_SAMPLES(COLUMN_SAMPLE_TIME, time, last + unzigzag(cursor_varint(&column)));
    DECODE_SAMPLES(COLUMN_SAMPLE_WEIGHT, weight, last + unzigzag(cursor_varint(&column)));
    DECODE_SAMPLES(COLUMN_SAMPLE_THREAD, thread, read_difference(&column, last, UINT32_MAX));
    DECODE_SAMPLES(COLUMN_SAMPLE_STACK, stack, read_difference(&column, last, n_nodes));
    DECODE_SAMPLES(COLUMN_SAMPLE_CPU, cpu, read_bounded(&column, UINT32_MAX));
    DECODE_SAMPLES(COLUMN_SAMPLE_EVENT, event, read_bounded(&column, UINT16_MAX));
    DECODE_SAMPLES(COLUMN_SAMPLE_FLAGS, flags,
                   read_bounded(&column, UINT16_MAX) & SAMPLE_STORED_FLAGS);
}

static uint32_t read_frame(const Segment *segment, Cursor *column)
{
    return bounded(column, cursor_varint(column), 1, segment->frames.n);
}

static void decode_branch_stacks(Segment *segment, Cursor *columns)
{
    Cursor *lengths = &columns[COLUMN_BRANCH_STACK_LENGTH], *ends = &columns[COLUMN_BRANCH_ENDS];
    BranchStack branch_stack = {};

    while (lengths->left > 0 && segment->branch_stacks.n < SEGMENT_ITEMS_MAX) {
        branch_stack.time += unzigzag(cursor_varint(&columns[COLUMN_BRANCH_STACK_TIME]));
        branch_stack.weight += unzigzag(cursor_varint(&columns[COLUMN_BRANCH_STACK_WEIGHT]));
        branch_stack.thread =
            read_difference(&columns[COLUMN_BRANCH_STACK_THREAD], branch_stack.thread, UINT32_MAX);
        branch_stack.start = read_bounded(&columns[COLUMN_BRANCH_STACK_START], segment->frames.n);
        branch_stack.end = read_frame(segment, &columns[COLUMN_BRANCH_STACK_END]);
        branch_stack.instructions =
            read_bounded(&columns[COLUMN_BRANCH_STACK_INSTRUCTIONS], UINT32_MAX);
        branch_stack.first_branch = (uint32_t)segment->branches.n;
        branch_stack.n_branches =
            read_bounded(lengths, MIN(LIMIT_BRANCHES, SEGMENT_BRANCHES_MAX - segment->branches.n));
        VECTOR_PUSH(&segment->branch_stacks, branch_stack);

        for (uint32_t i = 0; i < branch_stack.n_branches && !lengths->failed; i++) {
            uint32_t from = read_frame(segment, ends);
            VECTOR_PUSH(&segment->branches, { from, read_frame(segment, ends) });
        }
    }
}

int block_decode(Segment *segment, const void *data, size_t size)
{
    Cursor block = cursor_make(data, size), columns[N_COLUMNS] = {};
    SegmentMark added;

    /* Each item takes at least a byte. */
    added.symbols = read_bounded(&block, MIN(size, SEGMENT_ITEMS_MAX - segment->symbols.n));
    added.frames = read_bounded(&block, MIN(size, SEGMENT_ITEMS_MAX - segment->frames.n));
    added.nodes = read_bounded(&block, MIN(size, SEGMENT_ITEMS_MAX - segment->nodes.n));
    added.samples = read_bounded(&block, MIN(size, SEGMENT_ITEMS_MAX - segment->samples.n));

    while (block.left > 0) {
        uint64_t id = cursor_varint(&block), length = cursor_varint(&block);
        const void *bytes = cursor_take(&block, length);
        if (bytes && id < N_COLUMNS)
            columns[id] = cursor_make(bytes, length);
    }
    if (block.failed ||
        segment->names.n + columns[COLUMN_SYMBOL_NAME].left > SEGMENT_NAME_BYTES_MAX ||
        segment->files.n + columns[COLUMN_SYMBOL_FILE].left > SEGMENT_NAME_BYTES_MAX)
        return -EBADMSG;

    decode_tree(segment, added, columns);
    decode_samples(segment, added.samples, columns);
    decode_branch_stacks(segment, columns);

    ARRAY_FOREACH(column, columns)
        if (column->failed || column->left > 0)
            return -EBADMSG;
    return 0;
}

void block_compress(const Buffer *plain, Buffer *out)
{
    ZSTD_CCtx *context = MUST(ZSTD_createCCtx());

    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);

    out->n = 0;
    VECTOR_RESERVE(out, ZSTD_compressBound(plain->n));
    out->n = ZSTD_compress2(context, out->items, out->capacity, plain->items, plain->n);
    ZSTD_freeCCtx(context);

    /* With room for the worst case, only an allocation can fail. */
    if (ZSTD_isError(out->n))
        out_of_memory();
}

int block_decompress(const void *data, size_t size, Buffer *out)
{
    /* The codes for "unknown" and "damaged" are above the limit too. */
    uint64_t expected = ZSTD_getFrameContentSize(data, size);
    if (expected > BLOCK_BYTES_MAX)
        return -EBADMSG;

    out->n = 0;
    VECTOR_RESERVE(out, expected);
    if (ZSTD_decompress(out->items, expected, data, size) != expected)
        return -EBADMSG;

    out->n = expected;
    return 0;
}
