/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/recorder/opener-client.h"

#include <poll.h>
#include <pthread.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/message.h"

#define TIMEOUT_NSEC (5 * NSEC_PER_SEC)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
/* By uid, the serial of a request that has timed out and is still not answered. */
static Map overdue;

static void forget_overdue(uint64_t serial)
{
    MAP_FOREACH(entry, &overdue)
        if (entry->value == serial) {
            map_remove(&overdue, entry->key);
            return;
        }
}

/* Takes answers until that to SERIAL comes, and returns it, or else -ETIMEDOUT at the DEADLINE. */
static int await_answer(uint64_t serial, uint64_t deadline)
{
    for (;;) {
        _cleanup_close_ int fd = -1;
        OpenerAnswer answer;

        int r = message_receive(FD_OPENER, &answer, sizeof answer, &fd);
        if (r > 0 && answer.serial == serial)
            return fd >= 0 ? TAKE_FD(fd) : MIN(answer.result, -1);
        if (r > 0) {
            forget_overdue(answer.serial);
            continue;
        }
        if (r != -EAGAIN)
            return -EIO;

        uint64_t now = monotonic_nsec();
        if (now >= deadline)
            return -ETIMEDOUT;
        poll(&(struct pollfd){ FD_OPENER, POLLIN, 0 }, 1,
             (int)((deadline - now) / NSEC_PER_MSEC) + 1);
    }
}

static int ask(OpenerRequest *request)
{
    static uint64_t last_serial;

    if (map_get(&overdue, request->uid))
        await_answer(0, 0);
    if (map_get(&overdue, request->uid))
        return -ETIMEDOUT;

    request->serial = ++last_serial;
    if (message_send(FD_OPENER, request, sizeof *request, -1) < 0)
        return -EIO;

    uint64_t deadline = monotonic_nsec() + TIMEOUT_NSEC;
    int fd = await_answer(request->serial, deadline);
    if (fd == -ETIMEDOUT && monotonic_nsec() >= deadline) {
        log_warning(
            "a file of process %u does not open, so those of uid %u go unread until it does",
            request->where.task, request->uid);
        map_put(&overdue, request->uid, request->serial);
    }
    return fd;
}

int opener_ask(OpenerRequest *request)
{
    pthread_mutex_lock(&mutex);
    int fd = ask(request);
    pthread_mutex_unlock(&mutex);
    return fd;
}
