/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The recorder's side of the opener, against a simulated one. */
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/message.h"
#include "daemon/recorder/finder.h"
#include "daemon/recorder/opener-client.h"
#include "tests/unit/unit.h"

#define STUCK_UID 1000

static int opener;
static uint64_t seconds = 1, stuck_serial;
static unsigned n_answers;

int __wrap_clock_gettime(clockid_t clock, struct timespec *ret);
int __wrap_poll(struct pollfd *fds, nfds_t n, int timeout);

int __wrap_clock_gettime(clockid_t clock, struct timespec *ret)
{
    *ret = (struct timespec){ .tv_sec = (time_t)seconds };
    return 0;
}

static void answer(uint64_t serial, int result)
{
    n_answers++;
    assert_int_equal(
        message_send(opener, &(OpenerAnswer){ serial, .result = result }, sizeof(OpenerAnswer), -1),
        0);
}

/* Plays the opener while the recorder waits. The first request for STUCK_UID gets no answer. */
int __wrap_poll(struct pollfd *fds, nfds_t n, int timeout)
{
    OpenerRequest request;

    assert_true(timeout >= 0);
    if (message_receive(opener, &request, sizeof request, NULL) <= 0)
        seconds++;
    else if (request.uid == STUCK_UID && !stuck_serial)
        stuck_serial = request.serial;
    else
        answer(request.serial, -ENOEXEC);
    return 0;
}

static void a_file_that_hangs_costs_one_wait_and_only_its_users_names(void **state)
{
    assert_int_equal(opener_ask(&(OpenerRequest){ .uid = STUCK_UID }), -ETIMEDOUT);
    assert_int_equal(opener_ask(&(OpenerRequest){ .uid = STUCK_UID }), -ETIMEDOUT);
    assert_int_equal(opener_ask(&(OpenerRequest){ .uid = STUCK_UID + 1 }), -ENOEXEC);
    assert_int_equal(seconds, 1 + 5);

    /* The late answer is not taken for that to the next request. */
    answer(stuck_serial, -EACCES);
    assert_int_equal(opener_ask(&(OpenerRequest){ .uid = STUCK_UID }), -ENOEXEC);
}

/* Returns how many requests the finder sends to look for the memfd "code" in this process. */
static unsigned count_requests_for_memfd(void)
{
    StreamView view = { .record = { .type = STREAM_MMAP, .pid = getpid(), .tid = getpid() },
                        .path = "/memfd:code (deleted)" };
    Finder finder = { .has_opener = true };

    n_answers = 0;
    finder_start(&finder);
    mapped_file_unref(finder_take(&finder, &view));
    finder_done(&finder);
    return n_answers;
}

static void many_memfds_of_one_name_cost_no_more_requests_than_one(void **state)
{
    _cleanup_close_ int first = memfd_create("code", MFD_CLOEXEC);
    int others[100];

    assert_true(first >= 0);
    unsigned with_one = count_requests_for_memfd();
    assert_int_not_equal(with_one, 0);

    for (size_t i = 0; i < ELEMENTSOF(others); i++) {
        others[i] = memfd_create("code", MFD_CLOEXEC);
        assert_true(others[i] >= 0);
    }
    assert_int_equal(count_requests_for_memfd(), with_one);
    for (size_t i = 0; i < ELEMENTSOF(others); i++)
        close(others[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_that_hangs_costs_one_wait_and_only_its_users_names),
        cmocka_unit_test(many_memfds_of_one_name_cost_no_more_requests_than_one),
    };
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) < 0)
        return 1;
    opener = fcntl(pair[0], F_DUPFD, FD_FIRST_FREE);
    dup2(pair[1], FD_OPENER);
    log_set_level(LOG_ERR);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
