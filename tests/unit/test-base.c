/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/cursor.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/message.h"
#include "common/base/parse.h"
#include "common/base/text.h"
#include "common/base/thread-pool.h"
#include "tests/unit/unit.h"

static void map_agrees_with_an_array(void **state)
{
    _cleanup_(map_free) Map map = {};
    uint64_t model[300] = {}, seed = 1;

    for (int step = 0; step < 100000; step++) {
        uint32_t key = random_below(&seed, ELEMENTSOF(model));

        assert_int_equal(map_get(&map, key), model[key]);
        model[key] = random_below(&seed, 3);
        if (model[key])
            map_put(&map, key, model[key]);
        else
            map_remove(&map, key);
    }

    size_t n = 0;
    ARRAY_FOREACH(value, model)
        n += *value != 0;
    assert_int_equal(map.n, n);
}

static void varints_come_back_and_cut_ones_fail(void **state)
{
    uint64_t seed = 2;

    for (int step = 0; step < 10000; step++) {
        _cleanup_vector_ Buffer buffer = {};
        uint64_t value = random_next(&seed) >> step % 64;

        buffer_append_varint(&buffer, value);
        Cursor whole = cursor_make(buffer.items, buffer.n);
        Cursor cut = cursor_make(buffer.items, buffer.n - 1);
        assert_int_equal(cursor_varint(&whole), value);
        assert_int_equal(cursor_varint(&cut), 0);
        assert_true(!whole.failed && whole.left == 0 && cut.failed);
    }
}

static void sizes_read_as_people_write_them(void **state)
{
    static const char *const same[] = { "1572864", "1536k", " 1.5 MiB ", "1.5mb", "1.5M\r\n" };
    static const char *const bad[] = { "", "-1", "1e6", "0x10", "1.2.3", "M", "1 MX", "1,5M" };
    uint64_t size;

    ARRAY_FOREACH(text, same) {
        assert_int_equal(parse_size(*text, &size), 0);
        assert_int_equal(size, 1572864);
    }
    ARRAY_FOREACH(text, bad)
        assert_int_equal(parse_size(*text, &size), -EINVAL);
    assert_int_equal(parse_size("99999999999T", &size), -ERANGE);
}

static void cpu_lists_may_be_sparse(void **state)
{
    _cleanup_vector_ IdVector cpus = {};
    const uint32_t expected[] = { 0, 1, 2, 8, 254, 255 };

    assert_int_equal(parse_cpu_list("0-2,8,254-255\n", &cpus), 0);
    assert_int_equal(cpus.n, ELEMENTSOF(expected));
    assert_memory_equal(cpus.items, expected, sizeof expected);
    assert_int_equal(parse_cpu_list("300-299", &cpus), -EINVAL);
    assert_int_equal(parse_cpu_list("300-99999999", &cpus), -ERANGE);
}

static void escaping_keeps_letters_and_nothing_that_a_terminal_obeys(void **state)
{
    _cleanup_free_ char *escaped = text_escape("gr\xc3\xbc\xc3\x9f \033[2J\xc2\x9b\xff\n");

    assert_string_equal(escaped, "gr\xc3\xbc\xc3\x9f \\x1b[2J\\xc2\\x9b\\xff\\x0a");
}

static void count_visit(size_t index, void *visits)
{
    ((unsigned *)visits)[index]++;
}

static void a_thread_pool_visits_each_index_once(void **state)
{
    uint64_t seed = 1;

    for (unsigned n_threads = 0; n_threads < 5; n_threads++) {
        ThreadPool *pool = thread_pool_new(n_threads);

        for (int round = 0; round < 200; round++) {
            unsigned visits[3000] = {};
            size_t n = random_below(&seed, ELEMENTSOF(visits));

            thread_pool_run(pool, n, count_visit, visits);
            for (size_t i = 0; i < ELEMENTSOF(visits); i++)
                assert_int_equal(visits[i], i < n);
        }
        thread_pool_free(pool);
    }
}

static void macros_evaluate_their_arguments_once(void **state)
{
    _cleanup_vector_ IdVector ids = {};
    unsigned high = 7, low = 3, n = 1;

    assert_int_equal(MAX(TAKE_VALUE(high, 0), 5), 7);
    assert_int_equal(MIN(MIN(TAKE_VALUE(low, 9), 5), MAX(4, 6)), 3);
    assert_int_equal(COMPARE(TAKE_VALUE(n, 3), 2), -1);

    VECTOR_EXTEND(&ids, TAKE_VALUE(n, 100));
    assert_int_equal(ids.n, 3);
    VECTOR_RESERVE(&ids, TAKE_VALUE(n, 0));
    assert_true(ids.capacity >= 103);
}

/* Sends SIZE bytes with two copies of the write end of a pipe. Returns whether, after the message
 * has been received and what it gave has been closed, a copy is still open. */
static bool leaks_descriptor(size_t size, int expected_result)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(2 * sizeof(int))];
    } control = { .header = { CMSG_LEN(2 * sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
    char data[8] = {};
    struct iovec bytes = { data, size };
    struct msghdr message = { .msg_iov = &bytes,
                              .msg_iovlen = 1,
                              .msg_control = &control,
                              .msg_controllen = sizeof control };
    int sockets[2], ends[2], fd = -1;

    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), 0);
    assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
    memcpy(CMSG_DATA(&control.header), (int[]){ ends[1], ends[1] }, 2 * sizeof(int));
    assert_int_equal(sendmsg(sockets[0], &message, 0), size);
    close(ends[1]);

    assert_int_equal(message_receive(sockets[1], data, 4, &fd), expected_result);
    assert_int_equal(fd >= 0, expected_result == 1);
    closep(&fd);

    bool is_open = read(ends[0], data, 1) != 0;
    close(ends[0]);
    close(sockets[0]);
    close(sockets[1]);
    return is_open;
}

static void no_message_leaves_a_descriptor_open(void **state)
{
    assert_false(leaks_descriptor(4, 1));
    assert_false(leaks_descriptor(5, -EBADMSG));
    assert_false(leaks_descriptor(0, 0));
}

static int last_priority;

static void keep_priority(int priority, const char *message)
{
    last_priority = priority;
}

static void debug_messages_appear_only_at_their_level(void **state)
{
    int level;

    log_set_sink(keep_priority);
    log_info("shown");
    log_debug("dropped");
    assert_int_equal(last_priority, LOG_INFO);

    assert_int_equal(log_parse_level("verbose", &level), -EINVAL);
    assert_int_equal(log_parse_level("Debug", &level), 0);
    log_set_level(level);
    log_debug("shown");
    assert_int_equal(last_priority, LOG_DEBUG);
    log_set_sink(NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),
        cmocka_unit_test(varints_come_back_and_cut_ones_fail),
        cmocka_unit_test(sizes_read_as_people_write_them),
        cmocka_unit_test(macros_evaluate_their_arguments_once),
        cmocka_unit_test(no_message_leaves_a_descriptor_open),
        cmocka_unit_test(debug_messages_appear_only_at_their_level),
        cmocka_unit_test(cpu_lists_may_be_sparse),
        cmocka_unit_test(a_thread_pool_visits_each_index_once),
        cmocka_unit_test(escaping_keeps_letters_and_nothing_that_a_terminal_obeys),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
