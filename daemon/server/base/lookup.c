/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/base/lookup.h"

#include <sys/socket.h>

#include "common/base/alloc.h"
#include "common/base/io.h"
#include "common/base/message.h"

struct Lookup {
    int socket; /* or the failure to send the request */
    struct event *event;
    LookupDone *done;
    void *userdata;
};

void lookup_cancel(Lookup *lookup)
{
    if (!lookup)
        return;

    event_free(lookup->event);
    closep(&lookup->socket);
    free(lookup);
}

static int receive_result(const Lookup *lookup, LookupResult *result)
{
    Error *error = &result->error;

    if (lookup->socket < 0)
        return error_set(error, -EIO, "profd cannot reach its resolver: %s; restart profd",
                         strerror(-lookup->socket));

    int r = message_receive(lookup->socket, result, sizeof *result, NULL);
    if (r == -EAGAIN)
        return error_set(error, -ETIMEDOUT, "looking up a name took more than %d seconds",
                         LOOKUP_SECONDS);
    if (r <= 0)
        return error_set(error, -EIO, "the process that looks up names ended without an answer");
    return result->code;
}

static void finish(int fd, short what, void *userdata)
{
    _cleanup_free_ LookupResult *result = NEW(LookupResult);
    Lookup *lookup = userdata;

    result->code = receive_result(lookup, result);
    lookup->done(result, lookup->userdata);
    lookup_cancel(lookup);
}

/* Returns the socket on which the result will come. */
static int send_request(int resolver_fd, const LookupRequest *request)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return negative_errno();

    _cleanup_close_ int ours = pair[0], theirs = pair[1];
    return message_send(resolver_fd, request, sizeof *request, theirs) ?: TAKE_FD(ours);
}

Lookup *lookup_start(const Resolver *resolver, LookupKind kind, const char *name, LookupDone *done,
                     void *userdata)
{
    LookupRequest request = { .kind = kind };
    Lookup *lookup = NEW(Lookup);

    snprintf(request.name, sizeof request.name, "%s", name);
    int socket = send_request(resolver->socket, &request);

    *lookup = (Lookup){ .socket = socket, .done = done, .userdata = userdata };
    lookup->event =
        MUST(event_new(resolver->base, MAX(socket, -1), socket < 0 ? 0 : EV_READ, finish, lookup));
    event_add(lookup->event, &(struct timeval){ .tv_sec = socket < 0 ? 0 : LOOKUP_SECONDS });
    return lookup;
}
