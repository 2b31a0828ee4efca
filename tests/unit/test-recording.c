/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/histogram.h"
#include "client/sources/file.h"
#include "common/base/io.h"
#include "common/ingest/stack-tree.h"
#include "common/recording/block.h"
#include "common/recording/reader.h"
#include "tests/unit/unit.h"

#define N_FUNCTIONS 12

static void grow_randomly(Segment *segment, uint64_t *seed)
{
    for (uint32_t n = random_below(seed, 40); n > 0; n--) {
        uint64_t wide = random_next(seed) >> random_below(seed, 64);

        uint32_t symbol = segment_add_symbol(segment, n, wide, ~wide, n % 2 ? "name" : "");
        segment_set_symbol_file(segment, symbol, n % 13 == 0 ? "file.c" : "");
        VECTOR_PUSH(&segment->frames, { n, random_below(seed, segment->symbols.n + 1), wide });
        VECTOR_PUSH(&segment->nodes, { random_below(seed, segment->nodes.n + 1),
                                       1 + random_below(seed, segment->frames.n) });
        VECTOR_PUSH(&segment->samples, { wide,
                                         random_next(seed),
                                         (uint32_t)wide,
                                         random_below(seed, segment->nodes.n + 1),
                                         { n },
                                         (uint16_t)wide,
                                         n % 2 });

        VECTOR_PUSH(&segment->branch_stacks,
                    { wide, random_next(seed), n, random_below(seed, segment->frames.n + 1),
                      segment->frames.n, (uint32_t)wide, segment->branches.n, n % 4 });
        for (uint32_t i = 0; i < n % 4; i++)
            VECTOR_PUSH(&segment->branches, { 1 + random_below(seed, segment->frames.n),
                                              1 + random_below(seed, segment->frames.n) });
    }
}

#define ASSERT_SAME(a, b)                                                                          \
    do {                                                                                           \
        assert_int_equal((a).n, (b).n);                                                            \
        assert_memory_equal((a).items, (b).items, (a).n * sizeof *(a).items);                      \
    } while (0)

static void blocks_come_back_as_they_were(void **state)
{
    _cleanup_(segment_free) Segment written = {}, read = {};
    _cleanup_vector_ Buffer plain = {}, packed = {};
    uint64_t seed = 6;

    for (int block = 0; block < 200; block++) {
        SegmentMark mark = segment_mark(&written);

        grow_randomly(&written, &seed);
        block_encode(&written, mark, &plain);
        block_compress(&plain, &packed);
        assert_int_equal(block_decompress(packed.items, packed.n, &plain), 0);

        /* A column that a later release adds. */
        buffer_append(&plain, (uint8_t[]){ 99, 2, 0xff, 0xff }, block % 2 ? 4 : 0);
        assert_int_equal(block_decode(&read, plain.items, plain.n), 0);
    }
    assert_int_equal(written.symbols.n, read.symbols.n);
    for (size_t i = 0; i < read.symbols.n; i++) {
        const SegmentSymbol *a = &written.symbols.items[i], *b = &read.symbols.items[i];

        assert_true(a->binary == b->binary && a->start == b->start && a->size == b->size);
        assert_true(a->name == b->name && a->file == b->file);
    }
    ASSERT_SAME(written.files, read.files);
    ASSERT_SAME(written.names, read.names);
    ASSERT_SAME(written.frames, read.frames);
    ASSERT_SAME(written.nodes, read.nodes);
    ASSERT_SAME(written.samples, read.samples);
    ASSERT_SAME(written.branch_stacks, read.branch_stacks);
    ASSERT_SAME(written.branches, read.branches);
}

/* Random recursive stacks, enough of them for several segments. Sums them up the slow way. */
static void write_stacks(const char *path, uint64_t *self, uint64_t *total)
{
    _cleanup_(writer_freep) RecordingWriter *writer = NULL;
    _cleanup_(info_done) RecordingInfo info = {};
    uint64_t seed = 7;

    assert_int_equal(writer_create(path, false, &writer), 0);
    _cleanup_(tree_done) StackTree tree = { .writer = writer };
    info_init(&info);
    writer_add_event(writer, &(EventRow){ .name = "cycles", .unit = "events" });
    for (int i = 0; i < N_FUNCTIONS; i++)
        tree_define_kernel_symbol(&tree, "", (char[]){ (char)('a' + i), '\0' }, 64, 0);

    for (; info.totals.samples < 100000; info.totals.samples++) {
        SegmentSample sample = { .weight = 1 + random_below(&seed, 1000), .event = 1 };
        uint32_t function = 0, seen = 0;

        for (uint32_t depth = 1 + random_below(&seed, 20); depth > 0; depth--) {
            function = random_below(&seed, N_FUNCTIONS);
            sample.stack =
                tree_call(&tree, sample.stack,
                          tree_kernel_frame(&tree, (KernelFrame){ function + 1, depth }));
            total[function] += seen >> function & 1 ? 0 : sample.weight;
            seen |= 1U << function;
        }
        self[function] += sample.weight;
        tree_add_sample(&tree, &sample);
    }
    tree_flush(&tree);
    assert_int_equal(writer_commit(writer, &info), 0);
}

static void a_report_over_many_segments_agrees_with_plain_counting(void **state)
{
    char path[] = "/tmp/profd-test-XXXXXX";
    _cleanup_close_ int fd = mkstemp(path);
    _cleanup_(profile_done) Profile profile = {};
    _cleanup_(histogram_done) Histogram histogram = {};
    uint64_t self[N_FUNCTIONS] = {}, total[N_FUNCTIONS] = {};
    Selection selection = { .recordings = { &(RecordingRef){ &file_source, .name = path }, 1, 1 } };
    int64_t segments = 0;
    Error error;

    assert_true(fd >= 0);
    write_stacks(path, self, total);
    profile_init(&profile, &selection, NULL);
    int r = histogram_profile(&profile, HISTOGRAM_FUNCTION, &histogram, &error);
    unlink(path);

    assert_int_equal(r, 0);
    _cleanup_(reader_freep) RecordingReader *reader = NULL;
    assert_int_equal(reader_open(fd, &reader, &error), 0);
    sql_integer(reader->db, "SELECT max(segment) FROM blocks", &segments);
    assert_true(segments > 2);
    assert_int_equal(histogram.rows.n, N_FUNCTIONS);
    VECTOR_FOREACH(row, &histogram.rows) {
        assert_int_equal(row->by_event->self.weight, self[row->name[0] - 'a']);
        assert_int_equal(row->by_event->total.weight, total[row->name[0] - 'a']);
    }
}

static void an_info_reads_the_same_after_it_was_stored(void **state)
{
    uint64_t seed = 11;

    for (int i = 0; i < 2000; i++) {
        _cleanup_(info_done) RecordingInfo info = {}, stored = {};
        uint64_t longest = UINT64_C(1) << (1 + i % 58);

        info_init(&info);
        info.totals = (RecordingTotals){ .cpu_nsec = random_next(&seed) % longest,
                                         .sampled_nsec = random_next(&seed) % longest,
                                         .idle_nsec = random_next(&seed) % longest,
                                         .off_cpu_nsec = random_next(&seed) % longest };

        _cleanup_json_ json_object *before = info_to_json(&info);
        assert_int_equal(info_parse(json_object_to_json_string(before), &stored), 0);
        _cleanup_json_ json_object *after = info_to_json(&stored);
        assert_string_equal(json_object_to_json_string(before), json_object_to_json_string(after));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_info_reads_the_same_after_it_was_stored),
        cmocka_unit_test(blocks_come_back_as_they_were),
        cmocka_unit_test(a_report_over_many_segments_agrees_with_plain_counting),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
