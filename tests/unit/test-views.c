/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Views and formats as functions, on a source that is neither a file nor a server. */
#include <unistd.h>

#include "client/formats/export.h"
#include "client/ui/views/view.h"
#include "common/base/alloc.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "tests/unit/unit.h"

#define LOST_SAMPLES 7

typedef struct MemoryStream {
    RecordingStream base;
    Recording recording;
    bool has_ended;
} MemoryStream;

static Detail detail_asked;
static unsigned n_logged;

/* Three samples in main > work, and one in main. */
static int next_segment(RecordingStream *base, Segment *segment, Error *error)
{
    MemoryStream *stream = (MemoryStream *)base;

    segment_clear(segment);
    if (stream->has_ended)
        return 0;

    VECTOR_PUSH(&segment->frames,
                { 1, .symbol = segment_add_symbol(segment, 1, 0x100, 16, "main") });
    VECTOR_PUSH(&segment->frames,
                { 1, .symbol = segment_add_symbol(segment, 1, 0x200, 16, "work") });
    VECTOR_PUSH(&segment->nodes, { .parent = 0, .frame = 1 });
    VECTOR_PUSH(&segment->nodes, { .parent = 1, .frame = 2 });
    for (uint64_t i = 0; i < 4; i++)
        VECTOR_PUSH(&segment->samples, { .time = 1000 * (i + 1),
                                         .weight = 1000000,
                                         .thread = 1,
                                         .stack = i < 3 ? 2 : 1,
                                         .event = 1 });
    stream->has_ended = true;
    return 1;
}

static void free_stream(RecordingStream *stream)
{
    recording_done(stream->recording);
    free(stream);
}

static int open_recording(Source *source, const RecordingRef *ref, Detail detail,
                          RecordingStream **ret, Error *error)
{
    MemoryStream *stream = NEW(MemoryStream);
    Recording *recording = &stream->recording;

    info_init(&recording->info);
    recording->info.totals.samples = 4;
    recording->info.totals.lost_ring_full = LOST_SAMPLES;
    recording->last_time = 4000;
    VECTOR_PUSH(&recording->events, { "cpu-clock", .unit = "ns" });
    VECTOR_PUSH(&recording->binaries, { BINARY_KIND_ELF, "", .path = "/bin/prog" });
    VECTOR_PUSH(&recording->processes, { .pid = 10, .name = "prog", .ended = 4000 });
    VECTOR_PUSH(&recording->threads, { .process = 1, .tid = 10, .name = "prog", .ended = 4000 });

    stream->base = (RecordingStream){ recording, next_segment, .free = free_stream };
    detail_asked = detail;
    *ret = &stream->base;
    return 0;
}

static Source memory_source = { .open = open_recording };

/* Returns what the view printed. */
static char *run_view(const View *view, ViewSpec spec, Diagnostics *diagnostics, int expected)
{
    _cleanup_(selection_done) Selection selection = {};
    char *text = NULL;
    size_t size;
    FILE *out = MUST(open_memstream(&text, &size));
    Error error;

    selection_add(&selection, &memory_source, "1");
    assert_int_equal(view_run(view, &spec, &selection, out, diagnostics, &error), expected);
    fclose(out);
    return text;
}

static void a_view_prints_the_same_data_as_text_and_as_json(void **state)
{
    _cleanup_free_ char *text = run_view(&view_flat, (ViewSpec){}, NULL, 0);
    _cleanup_free_ char *line = run_view(&view_flat, (ViewSpec){ .as_json = true }, NULL, 0);
    _cleanup_json_ json_object *json = json_tokener_parse(line);
    json_object *first = json_object_array_get_idx(json_get(json, "rows", json_type_array), 0);

    assert_non_null(strstr(text, "75.00%   75.00%        3  prog    work\n"));
    assert_string_equal(json_get_text(first, "name", ""), "work");
    assert_int_equal(json_get_integer(first, "selfSamples"), 3);
}

static void a_view_returns_its_warnings_and_logs_none(void **state)
{
    const View *views[] = { &view_flat, &view_tree, &view_callers, &view_timeline };

    ARRAY_FOREACH(view, views) {
        _cleanup_(diagnostics_done) Diagnostics diagnostics = {};

        free(run_view(*view, (ViewSpec){ .function = "work" }, &diagnostics, 0));
        assert_int_equal(diagnostics.n, 1);
        assert_int_equal(diagnostics.items->priority, LOG_WARNING);
        assert_non_null(startswith(diagnostics.items->text, "7 samples were lost"));
    }
    assert_int_equal(n_logged, 0);
}

static void a_view_that_fails_prints_nothing(void **state)
{
    _cleanup_free_ char *text =
        run_view(&view_callers, (ViewSpec){ .function = "absent" }, NULL, -ENOENT);

    assert_string_equal(text, "");
}

static void a_source_is_asked_only_for_what_the_view_uses(void **state)
{
    free(run_view(&view_flat, (ViewSpec){ .by = "thread" }, NULL, 0));
    assert_int_equal(detail_asked, DETAIL_THREAD);

    free(run_view(&view_timeline, (ViewSpec){}, NULL, 0));
    assert_int_equal(detail_asked, DETAIL_ALL | DETAIL_ARGUMENTS);
}

static void an_export_is_a_call_with_a_spec(void **state)
{
    char path[] = "/tmp/profd-test-XXXXXX";
    _cleanup_close_ int fd = mkstemp(path);
    _cleanup_(selection_done) Selection selection = {};
    _cleanup_free_ char *text = NULL;
    Error error;

    assert_true(fd >= 0);
    selection_add(&selection, &memory_source, "1");
    int r = export_run(export_format_find("folded"), &(ExportSpec){ .output = path }, &selection,
                       NULL, &error);
    read_file_at(AT_FDCWD, path, &text);
    unlink(path);

    assert_int_equal(r, 0);
    assert_string_equal(text, "prog;main 1\nprog;main;work 3\n");
}

static void count_message(int priority, const char *message)
{
    n_logged++;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_view_prints_the_same_data_as_text_and_as_json),
        cmocka_unit_test(a_view_returns_its_warnings_and_logs_none),
        cmocka_unit_test(a_view_that_fails_prints_nothing),
        cmocka_unit_test(a_source_is_asked_only_for_what_the_view_uses),
        cmocka_unit_test(an_export_is_a_call_with_a_spec),
    };

    log_set_sink(count_message);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
