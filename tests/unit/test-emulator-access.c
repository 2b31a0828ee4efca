/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The emulator's access to a process that it may not read itself, through a broker that refuses. */
#include <pthread.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/io.h"
#include "common/base/message.h"
#include "daemon/emulator/access.h"
#include "tests/unit/unit.h"

typedef struct Broker {
    int socket;
    pid_t target;
    bool kills_target; /* before it answers */
    bool was_asked;
} Broker;

static pid_t start_undumpable_child(void)
{
    int status;
    pid_t pid = fork();

    assert_true(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_DUMPABLE, 0);
        raise(SIGSTOP);
        _exit(EXIT_FAILURE);
    }
    assert_int_equal(waitpid(pid, &status, WUNTRACED), pid);
    assert_true(WIFSTOPPED(status));
    return pid;
}

static void *refuse_one_request(void *userdata)
{
    Broker *broker = userdata;
    uint8_t request;

    broker->was_asked = message_await(broker->socket, &request, 1, NULL) > 0;
    if (!broker->was_asked)
        return NULL;
    if (broker->kills_target) {
        kill(broker->target, SIGKILL);
        waitid(P_PID, (id_t)broker->target, &(siginfo_t){}, WEXITED | WNOWAIT);
    }
    message_send(broker->socket, &request, 1, -1);
    return NULL;
}

/* Returns the result of memories_renew(). */
static int renew_and_be_refused(bool kills_target)
{
    _cleanup_(memories_done) MemoryCache memories = {};
    char reply[64];
    pthread_t thread;
    int pair[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);
    Broker broker = { pair[0], start_undumpable_child(), kills_target, false };
    assert_int_equal(message_send(broker.socket, "", 1, -1), 0);
    access_accept_broker(pair[1]);
    assert_true(read(broker.socket, reply, sizeof reply) > 0);

    assert_int_equal(pthread_create(&thread, NULL, refuse_one_request, &broker), 0);
    int r = memories_renew(&memories, (uint32_t)broker.target, (uint32_t)broker.target);
    shutdown(broker.socket, SHUT_RDWR);
    pthread_join(thread, NULL);

    close(broker.socket);
    kill(broker.target, SIGKILL);
    waitpid(broker.target, NULL, 0);
    assert_true(broker.was_asked);
    return r;
}

static void a_process_that_the_broker_refuses_is_unreadable(void **state)
{
    assert_int_equal(renew_and_be_refused(false), -EACCES);
}

static void a_process_that_exits_during_the_request_is_gone_and_not_unreadable(void **state)
{
    assert_int_equal(renew_and_be_refused(true), -ESRCH);
}

/* With CAP_SYS_PTRACE, the broker would never be asked. */
static int drop_capabilities(void **state)
{
    cap_t none = cap_init();
    int r = cap_set_proc(none);

    cap_free(none);
    return r;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_that_the_broker_refuses_is_unreadable),
        cmocka_unit_test(a_process_that_exits_during_the_request_is_gone_and_not_unreadable),
    };

    return cmocka_run_group_tests(tests, drop_capabilities, NULL);
}
