/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which samples get names from a program whose file changes while it is recorded. */
#include "common/base/io.h"
#include "tests/unit/replay.h"

/* The program "one" runs from the time FROM, and has a sample 3 ms later. */
static void run_at(Replay *replay, uint32_t pid, int64_t from)
{
    replay->time = (uint64_t)(START_NSEC + from);
    add_exec(replay, pid, "one");
    add_sample(replay, pid, pid);
}

/* A new recorder, for which the last change of "one" will be at the time CHANGED. */
static void restart_clocks(Replay *replay, int64_t changed)
{
    set_clocks(replay, "one", changed, 0);
    finder_start(&replay->finder);
}

#define UNNAMED "one/one: cut ?\n"
#define FIRST "one/one: start main\n"
#define LATER "one/one: START MAIN\n"

static void assert_recorded(Replay *replay, const char *expected)
{
    assert_string_equal(recorded(replay), expected);
    assert_int_equal(replay->reader->recording.info.totals.missed_binaries,
                     strstr(expected, UNNAMED) != NULL);
}

static void a_file_overwritten_before_it_is_found_names_only_later_runs(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    run_at(replay, CHILD, 4000 * MSEC);
    write_program(replay, "one", later_names);
    restart_clocks(replay, 1000 * MSEC);
    set_clocks(replay, "one", 1000 * MSEC, 5000 * MSEC);
    assert_recorded(replay, UNNAMED LATER);
}

static void a_copy_that_keeps_its_times_is_no_older_for_that(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    write_program(replay, "one", later_names);
    assert_int_equal(utimensat(AT_FDCWD, path_of(replay, "one"), (struct timespec[2]){}, 0), 0);
    restart_clocks(replay, 1000 * MSEC);
    set_clocks(replay, "one", 1000 * MSEC, 5000 * MSEC);
    assert_recorded(replay, UNNAMED);
}

static void a_change_within_a_tick_of_its_time_stamp_is_allowed_for(void **state)
{
    Replay *replay = *state;

    /* The stamp is 1 ms before the exec, but the write can have been after the sample. */
    run_at(replay, SHELL, 0);
    add_exit(replay, SHELL, SHELL);
    run_at(replay, SHELL, 3000 * MSEC);
    restart_clocks(replay, 0);
    set_clocks(replay, "one", 0, 5000 * MSEC);
    assert_recorded(replay, UNNAMED FIRST);
}

static void a_program_that_outlives_that_tick_is_named_from_its_start(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    replay->time += 3000 * NSEC_PER_MSEC;
    add_exit(replay, SHELL, SHELL);
    restart_clocks(replay, 0);
    set_clocks(replay, "one", 0, 5000 * MSEC);
    assert_recorded(replay, FIRST);
}

static void a_file_overwritten_before_it_is_read_lends_no_names(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    find_files(replay);
    write_program(replay, "one", later_names);
    assert_recorded(replay, UNNAMED);
}

static void a_file_deleted_before_it_is_read_keeps_its_names(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    find_files(replay);
    assert_int_equal(unlink(path_of(replay, "one")), 0);
    assert_recorded(replay, FIRST);
}

static void an_earlier_look_up_does_not_name_a_later_version(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    find_files(replay);
    mapped_file_load(replay->files.items[0]);
    run_at(replay, CHILD, 100 * MSEC);
    run_at(replay, OTHER, 4000 * MSEC);
    write_program(replay, "one", later_names);
    restart_clocks(replay, 1000 * MSEC);
    set_clocks(replay, "one", 1000 * MSEC, 5000 * MSEC);
    assert_recorded(replay, FIRST UNNAMED LATER);
}

static void a_file_that_was_just_written_is_read_afresh_for_each_mapping(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    run_at(replay, CHILD, 3 * MSEC);
    restart_clocks(replay, 0);
    set_clocks(replay, "one", 0, 6 * MSEC);
    find_files(replay);
    assert_ptr_not_equal(replay->files.items[0], replay->files.items[1]);
    assert_non_null(replay->files.items[0]->binary);
}

static void a_step_of_the_clock_forward_hides_no_overwriting(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    write_program(replay, "one", later_names);
    restart_clocks(replay, 1000 * MSEC);
    set_clocks(replay, "one", 1000 * MSEC, 5000 * MSEC);
    clocks.realtime += YEAR;
    assert_recorded(replay, UNNAMED);
}

static void after_a_step_of_the_clock_back_a_file_names_what_follows_its_look_up(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    clocks.realtime -= YEAR;
    clocks.monotonic += 100 * MSEC;
    find_files(replay);
    run_at(replay, CHILD, 4000 * MSEC);
    clocks.realtime += 5000 * MSEC;
    clocks.monotonic += 5000 * MSEC;
    assert_recorded(replay, UNNAMED FIRST);
}

static void a_program_that_still_runs_is_right_however_new_it_is(void **state)
{
    Replay *replay = *state;
    StreamView view = { next_record(replay, STREAM_MMAP, getpid(), getpid()), .path = "/gone" };
    struct stat status;

    assert_int_equal(stat("/proc/self/exe", &status), 0);
    view.record.mmap.identity.inode = status.st_ino;
    clocks = (ClockReading){ timespec_nsec(status.st_ctim), START_NSEC, 10 * MSEC };
    finder_start(&replay->finder);

    VECTOR_PUSH(&replay->files, finder_take(&replay->finder, &view));
    mapped_file_load(replay->files.items[0]);
    assert_non_null(mapped_file_at(replay->files.items[0], view.record.time)->binary);
}

/* Whether the program "one" gets names if it is mapped at AT, and is looked up 100 ms later. */
static bool has_names(Replay *replay, FileIdentity identity, int64_t at)
{
    _cleanup_free_ char *path = must_strdup(path_of(replay, "one"));
    StreamView view = { next_record(replay, STREAM_MMAP, SHELL, SHELL), .path = path };

    view.record.time = (uint64_t)(START_NSEC + at);
    view.record.mmap.identity = identity;
    set_clocks(replay, "two", -100000 * MSEC, at + 100 * MSEC);

    MappedFile *file = finder_take(&replay->finder, &view);
    VECTOR_PUSH(&replay->files, file);
    mapped_file_load(file);
    return mapped_file_at(file, view.record.time)->binary;
}

static void a_file_that_is_out_of_reach_names_only_mappings_before_it_was_seen(void **state)
{
    Replay *replay = *state;
    struct stat status;

    assert_int_equal(stat(path_of(replay, "one"), &status), 0);
    FileIdentity identity = { .inode = status.st_ino, .device = status.st_dev };
    FileIdentity elsewhere = { .inode = status.st_ino, .device = status.st_dev + 1 };
    FileIdentity from_proc = { .inode = status.st_ino };

    assert_true(has_names(replay, identity, 0));
    assert_true(has_names(replay, from_proc, 0));
    assert_int_equal(unlink(path_of(replay, "one")), 0);
    assert_true(has_names(replay, identity, 99 * MSEC));
    assert_false(has_names(replay, elsewhere, 99 * MSEC));
    assert_false(has_names(replay, from_proc, 99 * MSEC));
    assert_false(has_names(replay, identity, 101 * MSEC));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_file_overwritten_before_it_is_found_names_only_later_runs),
        TEST(a_copy_that_keeps_its_times_is_no_older_for_that),
        TEST(a_change_within_a_tick_of_its_time_stamp_is_allowed_for),
        TEST(a_program_that_outlives_that_tick_is_named_from_its_start),
        TEST(a_file_overwritten_before_it_is_read_lends_no_names),
        TEST(a_file_deleted_before_it_is_read_keeps_its_names),
        TEST(an_earlier_look_up_does_not_name_a_later_version),
        TEST(a_file_that_was_just_written_is_read_afresh_for_each_mapping),
        TEST(a_step_of_the_clock_forward_hides_no_overwriting),
        TEST(after_a_step_of_the_clock_back_a_file_names_what_follows_its_look_up),
        TEST(a_program_that_still_runs_is_right_however_new_it_is),
        TEST(a_file_that_is_out_of_reach_names_only_mappings_before_it_was_seen),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
