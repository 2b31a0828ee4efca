/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A run's states, whatever its helpers and its client do. */
#include <inttypes.h>
#include <sys/socket.h>

#include "common/base/io.h"
#include "tests/unit/simulation.h"
#include "tests/unit/unit.h"

#define ALICE 1000

static const char *replied_state(int client)
{
    assert_non_null(take_reply(client));
    return json_get_text(replied_recording(), "state", "an error");
}

static const char *stored_state(uint64_t id)
{
    assert_string_equal(call_as(ALICE, "Show", "\"id\": \"%" PRIu64 "\"", id), "");
    return json_get_text(replied_recording(), "state", NULL);
}

static void say_as_sampler(Run *run, int type, int code, const char *text)
{
    static SamplerReport report;

    report = (SamplerReport){ .type = type, .error = code, .pid = 1, .plan.is_system_wide = true };
    snprintf(report.text, sizeof report.text, "%s", text);
    say(run->sampler, &report, sizeof report);
}

static void start_is_answered_at_the_first_commit_and_stop_when_the_file_is_closed(void **state)
{
    _cleanup_close_ int client = -1;

    start_server("");
    Run *run = request_run(ALICE, &client);
    attach_sampler(run);
    assert_string_equal(stored_ids(), "");
    start_sampler(run);
    assert_null(take_reply(client));
    commit_file(run, KIB);
    assert_string_equal(replied_state(client), "running");

    send_call(client, "Stop", "\"id\": \"1\", \"exitStatus\": 3");
    pass_time(2 * USEC_PER_SEC);
    assert_int_equal(run->phase, RUN_CLOSING);
    assert_int_equal(run->sampler->last_command.type, SAMPLER_STOP);
    assert_null(take_reply(client));

    close_file(run, RECORDING_DONE);
    assert_string_equal(replied_state(client), "done");
    assert_int_equal(json_get_integer(replied_recording(), "exitStatus"), 3);
    assert_true(LIST_EMPTY(&server.supervisor.runs));
}

static void a_helper_that_dies_during_the_start_leaves_nothing(void **state)
{
    start_server("");
    for (int steps = 0; steps < 3; steps++) {
        _cleanup_close_ int client = -1;
        Run *run = request_run(ALICE, &client);

        if (steps > 0)
            attach_sampler(run);
        if (steps > 1)
            start_sampler(run);
        exit_helper(run->recorder ?: run->sampler, false);

        assert_string_equal(replied_state(client), "an error");
        assert_string_equal(stored_ids(), "");
        assert_true(LIST_EMPTY(&server.supervisor.runs));
    }
}

static void another_recorder_closes_the_file_of_one_that_died(void **state)
{
    start_server("");
    Run *run = begin_recording(ALICE, KIB);
    const Helper *sampler = run->sampler;

    exit_helper(run->recorder, false);
    assert_true(sampler->was_killed);
    assert_int_equal(run->job->recorder.task, RECORDER_RECOVER);
    assert_string_equal(stored_state(1), "running");

    exit_helper(run->recorder, false);
    assert_string_equal(stored_state(1), "interrupted");
}

static void the_next_start_closes_what_a_crash_left_open(void **state)
{
    start_server("");
    begin_recording(ALICE, KIB);
    stop_server();
    start_server("");

    Run *run = LIST_FIRST(&server.supervisor.runs);
    assert_int_equal(run->job->recorder.task, RECORDER_RECOVER);
    close_file(run, RECORDING_INTERRUPTED);
    assert_string_equal(stored_state(1), "interrupted");
}

static void helpers_are_killed_after_a_minute_of_starting_or_closing_only(void **state)
{
    _cleanup_close_ int client = -1;

    start_server("");
    Run *starting = request_run(ALICE, &client), *running = begin_recording(ALICE, KIB);
    Run *closing = begin_recording(ALICE, KIB);
    run_stop(closing);

    pass_time(MINUTES - 1);
    assert_false(starting->sampler->was_killed || closing->recorder->was_killed);
    pass_time(1);
    assert_true(starting->sampler->was_killed && closing->recorder->was_killed);
    assert_false(running->sampler->was_killed || running->recorder->was_killed);
}

static void a_start_whose_caller_has_already_gone_starts_nothing(void **state)
{
    start_server("");
    int client = connect_as(ALICE);

    send_call(client, "Start", "\"pid\": 1234");
    close(client);
    run_loop();
    assert_true(LIST_EMPTY(&server.supervisor.runs));
}

static void a_start_is_cancelled_at_whichever_step_its_caller_goes(void **state)
{
    start_server("");
    for (int steps = 0; steps < 3; steps++) {
        int client;
        Run *run = request_run(ALICE, &client);

        if (steps > 0)
            attach_sampler(run);
        if (steps > 1)
            start_sampler(run);
        close(client);
        run_loop();
        assert_true(run->sampler->was_killed);

        /* This was on its way. */
        if (steps == 2)
            commit_file(run, KIB);

        exit_helper(run->recorder ?: run->sampler, false);
        assert_true(LIST_EMPTY(&server.supervisor.runs));
        assert_string_equal(stored_ids(), "");
    }
}

static void a_caller_that_only_stops_sending_is_answered_unless_it_then_goes(void **state)
{
    start_server("");
    for (int goes = 0; goes < 2; goes++) {
        _cleanup_close_ int client = -1;
        Run *run = request_run(ALICE, &client);

        shutdown(client, SHUT_WR);
        attach_sampler(run);
        start_sampler(run);
        if (goes)
            closep(&client);
        commit_file(run, KIB);

        assert_int_equal(run->recorder->was_killed, goes);
        if (goes)
            exit_helper(run->recorder, false);
        assert_string_equal(stored_ids(), "1");
    }
}

static void a_start_that_wants_no_reply_needs_no_caller(void **state)
{
    static const char call[] = "{\"method\": \"io.profd.Profiler.Start\", \"oneway\": true,"
                               " \"parameters\": {\"pid\": 1234}}";

    start_server("");
    int client = connect_as(ALICE);
    write_all(client, call, sizeof call);
    close(client);
    run_loop();
    assert_false(LIST_FIRST(&server.supervisor.runs)->sampler->was_killed);
}

static void a_sampler_without_privileges_cannot_change_the_plan(void **state)
{
    _cleanup_close_ int client = -1;

    start_server("");
    Run *run = request_run(ALICE, &client);
    attach_sampler(run);
    say_as_sampler(run, SAMPLER_ATTACHED, 0, "");
    say_as_sampler(run, SAMPLER_STARTED, 0, "");
    commit_file(run, KIB);

    assert_false(run->job->plan.is_system_wide);
    assert_int_equal(run->info.pid, 1234);
    close_file(run, RECORDING_DONE);
}

static void the_kernels_einval_is_not_called_the_clients_mistake(void **state)
{
    _cleanup_close_ int client = -1;

    start_server("");
    Run *run = request_run(ALICE, &client);
    say_as_sampler(run, SAMPLER_FAILED, -EINVAL, "cannot attach");
    exit_helper(run->sampler, false);
    assert_string_equal(json_get_text(take_reply(client), "error", ""), "io.profd.Profiler.Failed");
}

static void a_length_does_not_depend_on_the_wall_clock(void **state)
{
    start_server("");
    Run *run = begin_recording(ALICE, KIB);

    step_wall_clock(-365 * (int64_t)DAYS);
    pass_time(7 * USEC_PER_SEC);
    stored_state(1);
    assert_int_equal(json_get_integer(replied_recording(), "elapsedUsec"), 7 * USEC_PER_SEC);
    close_file(run, RECORDING_DONE);

    stored_state(1);
    assert_int_equal(json_get_integer(replied_recording(), "endedUsec") -
                         json_get_integer(replied_recording(), "startedUsec"),
                     7 * USEC_PER_SEC);
}

static void last_is_ambiguous_only_if_recordings_really_overlapped(void **state)
{
    start_server("");
    make_recording(ALICE, KIB);
    step_wall_clock(-(int64_t)DAYS);
    begin_recording(ALICE, KIB);
    assert_string_equal(call_as(ALICE, "Show", "\"id\": \"last\""), "");

    step_wall_clock(2 * DAYS);
    make_recording(ALICE, KIB);
    assert_string_equal(call_as(ALICE, "Show", "\"id\": \"last\""), "Ambiguous");
}

static void a_note_is_on_the_disk_before_it_replaces_the_old_one(void **state)
{
    start_server("");
    make_recording(ALICE, KIB);
    *disk_log = '\0';
    call_as(ALICE, "Pin", "\"id\": \"1\"");
    assert_string_equal(disk_log, "file rename directory ");
}

/* The recorder of ONLY, or else each one, keeps so many CPUs busy. Returns how many recordings then
 * still run. */
static int keep_busy(const Run *only, double cpus, int seconds)
{
    int n_running = 0;
    Run *run;

    for (int second = 0; second < seconds; second++) {
        LIST_FOREACH(run, &server.supervisor.runs, link)
            if (!only || run == only)
                run->recorder->cpu_nsec += (uint64_t)(cpus * NSEC_PER_SEC);
        pass_time(USEC_PER_SEC);
    }
    LIST_FOREACH(run, &server.supervisor.runs, link)
        n_running += run->phase == RUN_RECORDING;
    return n_running;
}

static void only_lasting_cpu_use_past_the_limit_ends_recordings(void **state)
{
    start_server("cpus_per_user = 2");
    for (int i = 0; i < 32; i++)
        begin_recording(ALICE, KIB);

    /* All read a large binary at once. */
    assert_int_equal(keep_busy(NULL, 1, 2), 32);
    assert_int_equal(keep_busy(NULL, 0.01, 30), 32);

    int n_left = keep_busy(NULL, 1, 8);
    assert_in_range(n_left, 24, 31);
    assert_int_equal(keep_busy(NULL, 0.01, 30), n_left);
}

static void cpu_use_adds_up_over_recordings_and_ends_the_one_that_is_busy_now(void **state)
{
    start_server("cpus_per_user = 2");
    Run *first = begin_recording(ALICE, KIB);
    assert_int_equal(keep_busy(first, 8, 8), 1);
    close_file(first, RECORDING_DONE);

    Run *second = begin_recording(ALICE, KIB), *third = begin_recording(ALICE, KIB);
    assert_int_equal(keep_busy(second, 8, 8), 2);
    assert_int_equal(keep_busy(third, 8, 5), 1);
    assert_string_equal(third->info.limit, "cpus_per_user");
}

static void the_default_cpu_limit_grows_with_a_large_host(void **state)
{
    assert_int_equal((int)config_default_cpus_per_user(2), 16);
    assert_int_equal((int)config_default_cpus_per_user(256), 64);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(
            start_is_answered_at_the_first_commit_and_stop_when_the_file_is_closed, end_simulation),
        cmocka_unit_test_teardown(a_helper_that_dies_during_the_start_leaves_nothing,
                                  end_simulation),
        cmocka_unit_test_teardown(another_recorder_closes_the_file_of_one_that_died,
                                  end_simulation),
        cmocka_unit_test_teardown(the_next_start_closes_what_a_crash_left_open, end_simulation),
        cmocka_unit_test_teardown(helpers_are_killed_after_a_minute_of_starting_or_closing_only,
                                  end_simulation),
        cmocka_unit_test_teardown(a_start_whose_caller_has_already_gone_starts_nothing,
                                  end_simulation),
        cmocka_unit_test_teardown(a_start_is_cancelled_at_whichever_step_its_caller_goes,
                                  end_simulation),
        cmocka_unit_test_teardown(a_caller_that_only_stops_sending_is_answered_unless_it_then_goes,
                                  end_simulation),
        cmocka_unit_test_teardown(a_start_that_wants_no_reply_needs_no_caller, end_simulation),
        cmocka_unit_test_teardown(a_sampler_without_privileges_cannot_change_the_plan,
                                  end_simulation),
        cmocka_unit_test_teardown(the_kernels_einval_is_not_called_the_clients_mistake,
                                  end_simulation),
        cmocka_unit_test_teardown(only_lasting_cpu_use_past_the_limit_ends_recordings,
                                  end_simulation),
        cmocka_unit_test_teardown(cpu_use_adds_up_over_recordings_and_ends_the_one_that_is_busy_now,
                                  end_simulation),
        cmocka_unit_test(the_default_cpu_limit_grows_with_a_large_host),
        cmocka_unit_test_teardown(a_length_does_not_depend_on_the_wall_clock, end_simulation),
        cmocka_unit_test_teardown(last_is_ambiguous_only_if_recordings_really_overlapped,
                                  end_simulation),
        cmocka_unit_test_teardown(a_note_is_on_the_disk_before_it_replaces_the_old_one,
                                  end_simulation),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
