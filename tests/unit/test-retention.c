/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What is removed for its age or for room, and at whose cost. */
#include <inttypes.h>

#include "common/base/io.h"
#include "daemon/server/policy/retention.h"
#include "tests/unit/simulation.h"
#include "tests/unit/unit.h"

#define ALICE 1000
#define BOB 1001
#define CAROL 1002

static void make_recordings(uid_t uid, int n, uint64_t bytes)
{
    for (int i = 0; i < n; i++)
        make_recording(uid, bytes);
}

static const char *pin(uid_t uid, uint64_t id)
{
    return call_as(uid, "Pin", "\"id\": \"%" PRIu64 "\"", id);
}

static bool may_start(uid_t uid)
{
    _cleanup_close_ int client = -1;
    Run *run = request_run(uid, &client);

    if (run)
        exit_helper(run->sampler, false);
    return run != NULL;
}

static void recordings_expire_unless_they_are_pinned_or_running(void **state)
{
    start_server("");
    make_recordings(ALICE, 2, KIB);
    pin(ALICE, 1);
    begin_recording(ALICE, KIB);
    pass_time(10 * DAYS);
    make_recording(BOB, KIB);

    pass_time(20 * DAYS - MINUTES);
    assert_string_equal(stored_ids(), "1 2 3 4");
    pass_time(61 * MINUTES);
    assert_string_equal(stored_ids(), "1 3 4");
    pass_time(10 * DAYS);
    assert_string_equal(stored_ids(), "1 3");
}

static void a_step_of_the_clock_neither_hastens_nor_delays_expiry(void **state)
{
    start_server("");
    make_recording(ALICE, KIB);
    step_wall_clock(365 * DAYS);
    make_recording(ALICE, KIB);
    step_wall_clock(-730 * (int64_t)DAYS);
    make_recording(ALICE, KIB);
    step_wall_clock(365 * DAYS);

    pass_time(29 * DAYS);
    assert_string_equal(stored_ids(), "1 2 3");
    pass_time(2 * DAYS);
    assert_string_equal(stored_ids(), "");
}

static void a_wrong_clock_at_the_start_removes_nothing(void **state)
{
    _cleanup_free_ char *catalog = must_asprintf("%s/catalog.db", store_path());

    start_server("");
    make_recording(ALICE, KIB);
    stop_server();
    step_wall_clock(365 * DAYS);
    start_server("");
    assert_string_equal(stored_ids(), "1");

    reboot_machine(365 * DAYS, MINUTES);
    start_server("");
    assert_string_equal(stored_ids(), "1");

    stop_server();
    assert_int_equal(unlink(catalog), 0);
    start_server("");
    assert_string_equal(stored_ids(), "1");
}

static void a_move_to_a_machine_that_has_been_up_for_longer_removes_nothing(void **state)
{
    start_server("");
    make_recording(ALICE, KIB);
    reboot_machine(MINUTES, 1000 * DAYS);
    start_server("");
    assert_string_equal(stored_ids(), "1");
}

static void age_adds_up_over_restarts_of_profd_and_of_the_machine(void **state)
{
    start_server("");
    make_recording(ALICE, KIB);
    stop_server();
    pass_time(10 * DAYS);
    start_server("");
    pass_time(10 * DAYS);
    reboot_machine(MINUTES, MINUTES);
    start_server("");

    pass_time(9 * DAYS);
    assert_string_equal(stored_ids(), "1");
    pass_time(2 * DAYS);
    assert_string_equal(stored_ids(), "");
}

static void the_oldest_make_room_whatever_the_clock_said(void **state)
{
    start_server("stored_per_user = 35K");
    make_recording(BOB, 10 * KIB);
    for (int i = 0; i < 5; i++) {
        make_recording(ALICE, 10 * KIB);
        step_wall_clock(-(int64_t)DAYS);
    }
    assert_string_equal(stored_ids(), "1 4 5 6");
}

static void a_running_recording_is_truncated_when_nothing_else_can_go(void **state)
{
    start_server("stored_per_user = 100K");
    make_recordings(ALICE, 2, 10 * KIB);
    pin(ALICE, 1);
    Run *small = begin_recording(ALICE, KIB), *large = begin_recording(ALICE, 85 * KIB);

    pass_time(USEC_PER_SEC);
    assert_string_equal(stored_ids(), "1 3 4");
    assert_int_equal(large->phase, RUN_RECORDING);

    commit_file(large, 95 * KIB);
    pass_time(USEC_PER_SEC);
    assert_int_equal(large->phase, RUN_CLOSING);
    assert_string_equal(large->info.limit, "stored_per_user");
    assert_int_equal(small->phase, RUN_RECORDING);
}

static void reading_a_running_recording_costs_nothing(void **state)
{
    start_server("stored_per_user = 20M");
    make_recordings(ALICE, 2, 4 * MIB);
    Run *run = begin_recording(ALICE, 10 * MIB);

    /* The copy for the reader, and the log that cannot be folded in while that is made. */
    write_store_file(3, SNAPSHOT_NAME, 10 * MIB);
    write_store_file(3, RECORDING_FILE_NAME "-wal", 5 * MIB);
    pass_time(USEC_PER_SEC);
    assert_string_equal(stored_ids(), "1 2 3");
    assert_int_equal(run->phase, RUN_RECORDING);
}

static void a_full_store_takes_from_the_heaviest(void **state)
{
    start_server("stored_in_all = 100K");
    make_recordings(ALICE, 3, 10 * KIB);
    make_recordings(BOB, 7, 10 * KIB);
    make_recording(CAROL, 20 * KIB);
    assert_string_equal(stored_ids(), "1 2 3 6 7 8 9 10 11");
}

static void pins_cost_only_their_owner(void **state)
{
    start_server("stored_in_all = 150K");
    make_recordings(ALICE, 12, 10 * KIB);
    while (may_start(BOB))
        assert_string_equal(pin(BOB, make_recording(BOB, 10 * KIB)), "");

    /* Bob is stopped once he has more than his half. Alice goes on as if she were alone. */
    pass_time(DAYS);
    assert_string_equal(stored_ids(), "1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20");
    make_recordings(ALICE, 4, 10 * KIB);
    assert_string_equal(stored_ids(),
                        "2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24");
}

static void pins_past_an_equal_share_are_refused_once_pins_fill_the_store(void **state)
{
    start_server("stored_in_all = 100K");
    assert_string_equal(pin(ALICE, make_recording(ALICE, 90 * KIB)), "");
    make_recordings(BOB, 2, 40 * KIB);

    assert_string_equal(pin(BOB, 2), "");
    assert_string_equal(pin(BOB, 3), "LimitExceeded");
    assert_string_equal(pin(BOB, 2), "");
}

/* Others record and pin at random. None of their recordings is larger than the room that is left.
 */
static void no_pattern_of_pins_changes_what_another_user_keeps(void **state)
{
    uint64_t seed = 1;

    start_server("stored_in_all = 205K");
    make_recordings(ALICE, 15, 10 * KIB);
    for (int i = 0; i < 60; i++) {
        uid_t uid = BOB + random_below(&seed, 5);

        if (!may_start(uid))
            continue;

        uint64_t id = make_recording(uid, (1 + random_below(&seed, 50)) * KIB);
        if (*pin(uid, id))
            call_as(uid, "Delete", "\"id\": \"%" PRIu64 "\"", id);
        pass_time(random_below(&seed, 2 * MINUTES));
        assert_int_equal(retention_stored(&server.retention, ALICE), 150 * KIB);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(recordings_expire_unless_they_are_pinned_or_running,
                                  end_simulation),
        cmocka_unit_test_teardown(a_step_of_the_clock_neither_hastens_nor_delays_expiry,
                                  end_simulation),
        cmocka_unit_test_teardown(a_wrong_clock_at_the_start_removes_nothing, end_simulation),
        cmocka_unit_test_teardown(a_move_to_a_machine_that_has_been_up_for_longer_removes_nothing,
                                  end_simulation),
        cmocka_unit_test_teardown(age_adds_up_over_restarts_of_profd_and_of_the_machine,
                                  end_simulation),
        cmocka_unit_test_teardown(the_oldest_make_room_whatever_the_clock_said, end_simulation),
        cmocka_unit_test_teardown(a_running_recording_is_truncated_when_nothing_else_can_go,
                                  end_simulation),
        cmocka_unit_test_teardown(reading_a_running_recording_costs_nothing, end_simulation),
        cmocka_unit_test_teardown(a_full_store_takes_from_the_heaviest, end_simulation),
        cmocka_unit_test_teardown(pins_cost_only_their_owner, end_simulation),
        cmocka_unit_test_teardown(pins_past_an_equal_share_are_refused_once_pins_fill_the_store,
                                  end_simulation),
        cmocka_unit_test_teardown(no_pattern_of_pins_changes_what_another_user_keeps,
                                  end_simulation),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
