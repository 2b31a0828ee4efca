/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* In which order clients are served, and to whose account. */
#include <sys/socket.h>

#include "common/base/io.h"
#include "common/base/message.h"
#include "tests/unit/simulation.h"
#include "tests/unit/unit.h"

#define ALICE 1000
#define BOB 1001
#define FLOOD 200

static int flood[FLOOD];

static void begin_flood(uid_t uid)
{
    ARRAY_FOREACH(client, flood) {
        *client = connect_as(uid);
        send_call(*client, "List", "");
    }
}

/* Returns how many of the flood's calls were answered before that of CLIENT. */
static int count_ahead_of(int client)
{
    int n = 0;

    while (!take_reply(client))
        event_base_loop(server.base, EVLOOP_ONCE);
    ARRAY_FOREACH(other, flood)
        n += take_reply(*other) != NULL;

    run_loop();
    ARRAY_FOREACH(other, flood)
        closep(other);
    return n;
}

static void accounts_take_turns_however_many_connections_they_have(void **state)
{
    start_server("");
    begin_flood(ALICE);

    _cleanup_close_ int client = connect_as(BOB);
    send_call(client, "List", "");
    assert_in_range(count_ahead_of(client), 0, 3);
}

static void start_and_stop_go_ahead_of_the_same_accounts_other_calls(void **state)
{
    static const char *const calls[][2] = { { "Start", "\"all\": true" },
                                            { "Stop", "\"id\": \"9\"" } };

    start_server("");
    ARRAY_FOREACH(call, calls) {
        begin_flood(ALICE);
        event_base_loop(server.base, EVLOOP_ONCE);

        _cleanup_close_ int client = connect_as(ALICE);
        send_call(client, (*call)[0], (*call)[1]);
        assert_in_range(count_ahead_of(client), 0, 4);
    }
}

static void a_list_over_many_recordings_takes_several_turns_and_misses_none(void **state)
{
    _cleanup_(info_done) RecordingInfo info = {};

    start_server("");
    info_init(&info);
    info.owner = ALICE;
    info.state = RECORDING_DONE;
    sql_exec(server.store.catalog, "BEGIN");
    for (info.id = 1; info.id <= 5000; info.id++) {
        json_set_text(info.labels, "wanted", info.id == 4500 ? "yes" : "no");
        assert_int_equal(catalog_put(server.store.catalog, &info, 0), 0);
    }

    _cleanup_close_ int searcher = connect_as(ALICE), other = connect_as(BOB);
    send_call(searcher, "List", "\"labels\": {\"wanted\": \"yes\"}");
    event_base_loop(server.base, EVLOOP_ONCE);
    send_call(other, "List", "");
    while (!take_reply(other))
        event_base_loop(server.base, EVLOOP_ONCE);
    assert_null(take_reply(searcher));

    json_object *reply;
    while (!(reply = take_reply(searcher)))
        event_base_loop(server.base, EVLOOP_ONCE);
    json_object *page =
        json_get(json_get(reply, "parameters", json_type_object), "recordings", json_type_array);
    assert_int_equal(json_length(page), 1);
    assert_string_equal(json_get_text(json_object_array_get_idx(page, 0), "id", ""), "4500");
}

/* Returns the resolver's end of its socket. */
static int start_with_subuids(const char *text)
{
    static char path[PATH_MAX];
    int pair[2];

    start_server("");
    snprintf(path, sizeof path, "%s/subuid", store_path());
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(write_all(fd, text, strlen(text)), 0);
    server.subuids.path = path;

    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
    server.resolver.socket = pair[0];
    return pair[1];
}

static int connect_and_ask_status(uid_t uid)
{
    int client = connect_as(uid);

    send_call(client, "Status", "");
    run_loop();
    return client;
}

/* Zero if there is no reply yet. */
static uint64_t replied_account(int client)
{
    return json_get_integer(json_get(take_reply(client), "parameters", json_type_object),
                            "account");
}

static void only_a_sub_uid_waits_while_its_owner_is_looked_up(void **state)
{
    _cleanup_close_ int resolver = start_with_subuids("alice:100000:10\r\n 77:200000:10 \r\n");
    _cleanup_close_ int first = connect_and_ask_status(100000), socket = -1;
    _cleanup_close_ int second = connect_and_ask_status(100009);
    _cleanup_close_ int beyond = connect_and_ask_status(100010);
    _cleanup_close_ int numbered = connect_and_ask_status(200000);
    static const LookupResult result = { .uid = ALICE };
    LookupRequest request;

    assert_int_equal(replied_account(first), 0);
    assert_int_equal(replied_account(beyond), 100010);
    assert_int_equal(replied_account(numbered), 77);

    assert_int_equal(message_receive(resolver, &request, sizeof request, &socket), 1);
    assert_string_equal(request.name, "alice");
    assert_int_equal(message_receive(resolver, &request, sizeof request, NULL), -EAGAIN);

    message_send(socket, &result, sizeof result, -1);
    run_loop();
    assert_int_equal(replied_account(first), ALICE);
    assert_int_equal(replied_account(second), ALICE);

    /* The next lookup is never answered. */
    for (int i = 0; i < 2; i++) {
        pass_time(10 * MINUTES);
        _cleanup_close_ int later = connect_and_ask_status(100000);
        assert_int_equal(replied_account(later), ALICE);
    }
}

static void a_sub_uid_is_served_in_time_if_the_lookup_hangs(void **state)
{
    _cleanup_close_ int resolver = start_with_subuids("alice:100000:10\n");
    _cleanup_close_ int client = connect_and_ask_status(100000);

    assert_true(resolver >= 0);
    pass_time(15 * USEC_PER_SEC);
    assert_int_equal(replied_account(client), 100000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(accounts_take_turns_however_many_connections_they_have,
                                  end_simulation),
        cmocka_unit_test_teardown(start_and_stop_go_ahead_of_the_same_accounts_other_calls,
                                  end_simulation),
        cmocka_unit_test_teardown(a_list_over_many_recordings_takes_several_turns_and_misses_none,
                                  end_simulation),
        cmocka_unit_test_teardown(only_a_sub_uid_waits_while_its_owner_is_looked_up,
                                  end_simulation),
        cmocka_unit_test_teardown(a_sub_uid_is_served_in_time_if_the_lookup_hangs, end_simulation),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
