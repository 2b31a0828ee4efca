/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which name JIT code has at each time, by files that are written step by step. */
#include <sys/mman.h>

#include "common/base/bounds.h"
#include "common/base/io.h"
#include "common/base/vector.h"
#include "common/ingest/jit-file.h"
#include "common/ingest/jit.h"
#include "tests/unit/unit.h"

#define ORIGIN_NSEC 1000000000
#define CODE UINT64_C(0x1000)

static int file_fd;
static Buffer late_names; /* "NUMBER=NAME;" for each */

static int open_file(uint32_t pid, uint32_t uid, const char *path)
{
    return dup(file_fd);
}

static void name_late(uint32_t number, const char *name, void *userdata)
{
    _cleanup_free_ char *text = must_asprintf("%u=%s;", number, name);

    buffer_append(&late_names, text, strlen(text));
}

static void assert_late_names(const char *expected)
{
    assert_int_equal(late_names.n, strlen(expected));
    assert_memory_equal(late_names.items, expected, late_names.n);
}

static JitSource source;

static int set_up(void **state)
{
    file_fd = memfd_create("jit", MFD_CLOEXEC);
    source = (JitSource){ open_file, name_late, .origin_nsec = ORIGIN_NSEC };
    *state = jit_map_new(&source, 1, 0, -1);
    return 0;
}

static int tear_down(void **state)
{
    jit_map_free(*state);
    close(file_fd);
    vector_free(&late_names);
    return source.bytes != 0;
}

static void add_record(uint32_t type, int64_t usec, uint64_t a, uint64_t b, uint64_t c,
                       const char *name, size_t code_size)
{
    uint32_t head[] = { type, (uint32_t)(56 + strlen(name) + 1 + code_size) };
    uint64_t body[] = { ORIGIN_NSEC + 1000 * (uint64_t)usec, 0, 0, a, b, c };
    _cleanup_free_ char *code = must_calloc(code_size + 1, 1);

    write_all(file_fd, head, sizeof head);
    write_all(file_fd, body, sizeof body);
    write_all(file_fd, name, strlen(name) + 1);
    write_all(file_fd, code, code_size);
}

static const char *name_at(JitMap *map, int64_t time, uint64_t address)
{
    jit_map_advance(map, time);
    return jit_map_find(map, address) ?: "";
}

static void a_jitdumps_entries_take_effect_at_their_own_times(void **state)
{
    uint32_t header[10] = { 0x4a695444, 1, sizeof header };
    JitMap *map = *state;

    write_all(file_fd, header, sizeof header);
    add_record(0, 100, CODE, 200 * KIB, 0, "large", 200 * KIB);
    add_record(2, 150, 0, 0, 0, "debug info", 0);
    add_record(0, 200, CODE + 16, 16, 0, "small", 16);
    add_record(1, 300, CODE + 16, 8 * MIB, 16, "", 0);
    jit_map_use_dump(map, "jit-1.dump");

    assert_string_equal(name_at(map, 99, CODE), "");
    assert_string_equal(name_at(map, 199, CODE + 16), "large");
    assert_string_equal(name_at(map, 200, CODE + 16), "small");
    assert_string_equal(name_at(map, 200, CODE), "");
    assert_string_equal(name_at(map, 299, 8 * MIB), "");
    assert_string_equal(name_at(map, 300, 8 * MIB + 15), "small");
}

static void a_jitdump_that_is_written_late_names_each_sample_by_its_time(void **state)
{
    uint32_t header[10] = { 0x4a695444, 1, sizeof header };
    const int64_t times[] = { 50000, 150000, 150001, 250000 };
    const uint32_t numbers[] = { 1, 2, 2, 3 };
    JitMap *map = *state;

    source.is_live = true;
    jit_map_use_dump(map, "jit-1.dump");
    for (size_t i = 0; i < ELEMENTSOF(times); i++) {
        assert_string_equal(name_at(map, times[i], CODE), "");
        assert_int_equal(jit_map_defer(map, CODE), numbers[i]);
    }

    write_all(file_fd, header, sizeof header);
    add_record(0, 100000, CODE, 16, 0, "first", 16);
    add_record(0, 200000, CODE, 16, 0, "second", 16);
    jit_source_finish(&source);
    assert_late_names("2=first;3=second;");
}

static void write_map(const char *text)
{
    assert_int_equal(ftruncate(file_fd, 0), 0);
    assert_int_equal(pwrite(file_fd, text, strlen(text), 0), strlen(text));
}

static void a_perf_map_names_earlier_samples_and_may_be_written_anew(void **state)
{
    JitMap *map = *state;

    source.is_live = true;
    assert_string_equal(name_at(map, 0, CODE), "");
    assert_int_equal(jit_map_defer(map, CODE), 1);
    assert_int_equal(jit_map_defer(map, 2 * CODE), 2);

    write_map("1000 10 replaced\r\n0x1000 0x10 first\r\n2000 10 hal");
    assert_string_equal(name_at(map, INT64_MAX / 4, CODE), "first");
    assert_late_names("1=first;");

    write_map("2000 10 from the second version of the map\n3000 10 which is longer\n");
    jit_source_finish(&source);
    assert_late_names("1=first;2=from the second version of the map;");
}

static bool ignore_entry(const JitEntry *entry, void *userdata)
{
    return true;
}

static void a_perf_map_is_not_read_anew_without_end(void **state)
{
    JitFile file = { .fd = file_fd };

    for (char turn = 0; turn < 6; turn++) {
        const char line[] = { (char)('a' + turn), '\n' };

        assert_int_equal(pwrite(file_fd, line, sizeof line, LIMIT_JIT_BYTES - KIB), sizeof line);
        assert_int_equal(jit_file_read(&file, ignore_entry, NULL), turn < 5 ? 0 : -EFBIG);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_perf_map_is_not_read_anew_without_end, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_jitdumps_entries_take_effect_at_their_own_times, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            a_jitdump_that_is_written_late_names_each_sample_by_its_time, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_perf_map_names_earlier_samples_and_may_be_written_anew,
                                        set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
