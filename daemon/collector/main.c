/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* profd-collector: loads the BPF program, and owns the events that recordings share. It reads no
 * client's request and no binary. profd starts it before it gives up the right to call bpf(), and
 * so cannot start another. The first process therefore only restarts the real collector, its child,
 * if that ends early. */
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common/base/cgroup-name.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/collector/event-sets.h"
#include "daemon/collector/requests.h"
#include "daemon/collector/sideband-rings.h"
#include "daemon/collector/sideband.h"
#include "daemon/shared/control.h"
#include "daemon/shared/machine.h"
#include "daemon/shared/sandbox.h"

#define BUSY_TICK_MSEC 1
#define RESTART_MSEC 1000
#define EVENTS_AT_ONCE 64

static int watch(const CollectorState *collector, int fd)
{
    struct epoll_event event = { .events = EPOLLIN, .data.fd = fd };

    return epoll_ctl(collector->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0 ? negative_errno() : 0;
}

static int open_cgroup_root(void)
{
    _cleanup_free_ char *path = NULL;

    return cgroup_directory_of("/", &path) ?: open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int open_inputs(CollectorState *collector)
{
    collector->cgroup_root_fd = open_cgroup_root();
    collector->epoll_fd = epoll_create1(EPOLL_CLOEXEC);

    int r = watch(collector, FD_CONTROL);
    if (r < 0)
        return r;
    r = watch(collector, collector->program.notices);
    if (r < 0)
        return r;
    r = bpf_ring_map(&collector->notices, collector->program.notices, NOTICE_RING_BYTES);
    if (r < 0)
        return r;
    r = machine_cpus("present", &collector->present_cpus);
    if (r < 0)
        return r;
    return sideband_init(collector);
}

static int start(CollectorState *collector, Error *error)
{
    /* Best effort: on a busy machine, this is what lets a recorder open a binary in time. */
    setpriority(PRIO_PROCESS, 0, -10);

    /* The collector's threads take turns, so more heaps would only take memory. */
    mallopt(M_ARENA_MAX, 1);

    int r = program_load(&collector->program, error);
    if (r < 0)
        return r;
    malloc_trim(0);

    r = open_inputs(collector);
    if (r < 0)
        return error_set(error, r, "the collector cannot open its events: %m");

    timers_init(collector);
    r = sandbox_enter_collector();
    return r < 0 ? error_set(error, r, "the collector cannot drop its privileges: %m") : 0;
}

/* Returns false once profd has gone. */
static bool accept_clients(CollectorState *collector)
{
    for (;;) {
        CollectorClient client;
        int socket = -1;

        int r = message_receive(FD_CONTROL, &client, sizeof client, &socket);
        if (r <= 0)
            return r == -EAGAIN;

        collector->accepted_at = monotonic_nsec();
        r = socket < 0 ? -EMFILE : requests_serve(collector, &client, socket);
        if (r < 0)
            log_error("the collector cannot serve a new recording: %s", strerror(-r));
    }
}

static bool step(CollectorState *collector)
{
    struct epoll_event events[EVENTS_AT_ONCE];

    pthread_mutex_lock(&collector->mutex);
    sideband_read(collector);
    bool is_busy = sideband_set_doorbells(collector);
    is_busy |= sideband_pass_deferred(collector);
    /* A new client's thread is about to attach hooks. */
    bool has_hooks = program_expire_hooks(&collector->program) ||
                     monotonic_nsec() < collector->accepted_at + HOOK_LINGER_MSEC * NSEC_PER_MSEC;
    pthread_mutex_unlock(&collector->mutex);

    int idle_msec = has_hooks ? HOOK_LINGER_MSEC : -1;
    int n = epoll_wait(collector->epoll_fd, events, EVENTS_AT_ONCE,
                       is_busy ? BUSY_TICK_MSEC : idle_msec);
    for (int i = 0; i < n; i++)
        if (events[i].data.fd == FD_CONTROL)
            return accept_clients(collector);
    return true;
}

/* Once profd has gone, its samplers still read what is left of their recordings. */
static _Noreturn void await_samplers(CollectorState *collector)
{
    for (;;) {
        pthread_mutex_lock(&collector->mutex);
        if (collector->recordings.n == 0)
            _exit(EXIT_SUCCESS);
        pthread_mutex_unlock(&collector->mutex);
        poll(NULL, 0, 10 * BUSY_TICK_MSEC);
    }
}

static _Noreturn void collect(void)
{
    static CollectorState collector = { .mutex = PTHREAD_MUTEX_INITIALIZER };
    static CollectorStatus status;

    status.code = start(&collector, &status.error);
    if (message_send_blocking(FD_CONTROL, &status, sizeof status, -1) < 0 || status.code < 0)
        _exit(EXIT_SUCCESS);

    while (step(&collector))
        continue;
    await_samplers(&collector);
}

int main(void)
{
    helper_begin("profd-collector");

    for (;;) {
        int status = 0;

        pid_t pid = fork();
        if (pid == 0)
            collect();
        if (pid < 0 || waitpid(pid, &status, 0) < 0 || status == 0)
            _exit(pid < 0 ? EXIT_FAILURE : EXIT_SUCCESS);

        log_error("the collector has ended with wait status %d, and starts again", status);
        if (poll(&(struct pollfd){ .fd = FD_CONTROL }, 1, RESTART_MSEC) > 0)
            _exit(EXIT_FAILURE);
    }
}
