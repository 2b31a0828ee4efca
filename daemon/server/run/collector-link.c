/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/run/collector-link.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/server/run/helper.h"

void collector_start(CollectorLink *link)
{
    _cleanup_free_ Job *job = NEW(Job);
    Error *error = &link->status.error;

    *link = (CollectorLink){ .socket = -1 };
    _cleanup_close_ int program = helper_open_program("profd-collector", error);
    if (program < 0) {
        link->status.code = program;
        return;
    }

    job->log_level = log_get_level();
    link->socket =
        helper_spawn(&(HelperSpec){ "profd-collector", program, .job = job }, &link->pid);
    if (link->socket < 0)
        link->status.code = error_set(error, link->socket, "cannot start the collector: %m");
}

static void log_absence(const CollectorLink *link)
{
    log_warning("recording goes task by task, and misses short processes: %s",
                link->status.error.message);
}

/* The collector's first process exits right after the one that has failed. */
static void take_status(CollectorLink *link)
{
    int r;

    while ((r = message_receive(link->socket, &link->status, sizeof link->status, NULL)) > 0 &&
           link->status.code == 0)
        continue;
    if (r == -EAGAIN)
        return;

    if (r <= 0)
        link->status.code = error_set(&link->status.error, -EPIPE,
                                      "the collector has ended; restart profd to get another");
    closep(&link->socket);
    waitpid(link->pid, NULL, 0);
    log_absence(link);
}

void collector_await(CollectorLink *link)
{
    if (link->socket < 0) {
        log_absence(link);
        return;
    }
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){ link->socket, POLLIN, 0 }, 1, -1));
    take_status(link);
}

bool collector_is_available(CollectorLink *link)
{
    if (link->socket >= 0)
        take_status(link);
    return link->socket >= 0;
}

int collector_connect(const CollectorLink *link, const CollectorClient *client)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return negative_errno();

    _cleanup_close_ int samplers_end = pair[0], collectors_end = pair[1];
    return message_send(link->socket, client, sizeof *client, collectors_end)
               ?: TAKE_FD(samplers_end);
}

void collector_close(CollectorLink *link)
{
    closep(&link->socket);
}
