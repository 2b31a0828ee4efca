/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The chain of always-on profiling's slices. */
#include "tests/unit/simulation.h"
#include "tests/unit/unit.h"

#define SECONDS USEC_PER_SEC

static Run *newest_run(void)
{
    return LIST_FIRST(&server.supervisor.runs);
}

static Run *begin_slice(uint64_t bytes)
{
    Run *run = newest_run();

    assert_int_equal(run->phase, RUN_STARTING);
    attach_sampler(run);
    start_sampler(run);
    commit_file(run, bytes);
    return run;
}

static void each_slice_begins_at_the_instant_that_the_last_ends(void **state)
{
    start_server("always_on = yes");
    Run *first = begin_slice(KIB);

    pass_time(295 * SECONDS - 1);
    assert_ptr_equal(newest_run(), first);
    pass_time(1);
    step_wall_clock(300);

    Run *second = begin_slice(KIB);
    assert_int_equal(second->job->recorder.start_nsec,
                     first->job->recorder.start_nsec + 300 * NSEC_PER_SEC);
    assert_int_equal(second->info.started_usec, first->info.started_usec + 300 * SECONDS);

    pass_time(5 * SECONDS);
    close_file(first, RECORDING_DONE);
    assert_int_equal(second->phase, RUN_RECORDING);
    assert_ptr_equal(newest_run(), second);
}

static void assert_a_slice_begins_now(void)
{
    assert_int_equal(begin_slice(KIB)->job->recorder.start_nsec, monotonic_nsec());
}

static void a_successor_that_waits_is_replaced_if_the_slice_ends_early(void **state)
{
    start_server("always_on = yes");
    Run *first = begin_slice(KIB);

    pass_time(296 * SECONDS);
    Run *second = begin_slice(KIB);
    close_file(first, RECORDING_DONE);

    assert_int_equal(second->phase, RUN_CLOSING);
    assert_a_slice_begins_now();
    close_file(second, RECORDING_DONE);
    assert_string_equal(stored_ids(), "1 3");
}

static void a_successor_is_replaced_too_if_it_was_still_starting(void **state)
{
    start_server("always_on = yes");
    Run *first = begin_slice(KIB);

    pass_time(296 * SECONDS);
    close_file(first, RECORDING_DONE);
    assert_int_equal(begin_slice(KIB)->phase, RUN_CLOSING);
    assert_a_slice_begins_now();
}

static void a_slice_that_cannot_start_is_tried_again_each_second(void **state)
{
    start_server("always_on = yes");
    exit_helper(newest_run()->sampler, false);
    assert_true(*server.always_on.failure.message);

    pass_time(SECONDS - 1);
    assert_null(newest_run());
    pass_time(1);
    assert_a_slice_begins_now();
    assert_false(*server.always_on.failure.message);
}

static void a_slice_that_ends_at_once_is_not_replaced_at_once(void **state)
{
    start_server("always_on = yes");
    Run *first = begin_slice(KIB);

    pass_time(SECONDS / 4);
    close_file(first, RECORDING_INTERRUPTED);
    assert_null(newest_run());
    pass_time(SECONDS * 3 / 4);
    assert_a_slice_begins_now();
}

static void a_slice_with_a_sixteenth_of_the_budget_hands_over_early(void **state)
{
    start_server("always_on = yes\nalways_on_size = 16M");
    Run *first = begin_slice(KIB);

    pass_time(10 * SECONDS);
    commit_file(first, MIB - 1);
    assert_ptr_equal(newest_run(), first);

    commit_file(first, MIB);
    assert_int_equal(first->sampler->last_command.type, SAMPLER_END_AT);
    assert_int_equal(begin_slice(KIB)->job->recorder.start_nsec, first->sampler->last_command.time);
}

static void the_oldest_unpinned_slices_go_to_keep_a_quarter_of_the_budget_free(void **state)
{
    start_server("always_on = yes\nalways_on_size = 16M");
    for (int i = 0; i < 7; i++) {
        Run *run = begin_slice(KIB);

        pass_time(10 * SECONDS);
        write_store_file(run->info.id, RECORDING_FILE_NAME, 3 * MIB);
        close_file(run, RECORDING_DONE);
        call_as(0, "Pin", "\"id\": \"1\"");
    }
    assert_string_equal(stored_ids(), "1 4 5 6 7");
}

static void only_new_settings_for_slices_end_the_running_one(void **state)
{
    start_server("always_on = yes");
    Run *first = begin_slice(KIB);
    Config config = server.config;

    config.keep_for = DAYS;
    server_reconfigure(&server, &config);
    assert_int_equal(first->phase, RUN_RECORDING);

    config.always_on_frequency = 97;
    server_reconfigure(&server, &config);
    run_loop();
    assert_int_equal(first->phase, RUN_CLOSING);
    assert_int_equal(begin_slice(KIB)->info.frequency, 97);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(each_slice_begins_at_the_instant_that_the_last_ends,
                                  end_simulation),
        cmocka_unit_test_teardown(a_successor_that_waits_is_replaced_if_the_slice_ends_early,
                                  end_simulation),
        cmocka_unit_test_teardown(a_successor_is_replaced_too_if_it_was_still_starting,
                                  end_simulation),
        cmocka_unit_test_teardown(a_slice_that_cannot_start_is_tried_again_each_second,
                                  end_simulation),
        cmocka_unit_test_teardown(a_slice_that_ends_at_once_is_not_replaced_at_once,
                                  end_simulation),
        cmocka_unit_test_teardown(a_slice_with_a_sixteenth_of_the_budget_hands_over_early,
                                  end_simulation),
        cmocka_unit_test_teardown(
            the_oldest_unpinned_slices_go_to_keep_a_quarter_of_the_budget_free, end_simulation),
        cmocka_unit_test_teardown(only_new_settings_for_slices_end_the_running_one, end_simulation),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
