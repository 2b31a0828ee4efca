/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/collector-client.h"

#include "common/base/alloc.h"
#include "common/base/io.h"
#include "daemon/shared/control.h"
#include "daemon/shared/user-namespace.h"

static int send_request(const CollectorCall *call)
{
    CollectorRequest request = { call->type, call->value };

    return message_send_blocking(FD_COLLECTOR, &request, sizeof request, call->fd ?: -1);
}

static int receive_payload(Buffer *out, uint64_t size)
{
    VECTOR_RESERVE(out, size);
    for (uint64_t left = size, n; left > 0; left -= n, out->n += n) {
        n = MIN(left, COLLECTOR_PACKET_BYTES);
        if (message_await(FD_COLLECTOR, out->items + out->n, n, NULL) <= 0)
            return -EPIPE;
    }
    return 0;
}

static int receive_reply(CollectorCall *call)
{
    CollectorReply *reply = &call->reply;

    if (message_await(FD_COLLECTOR, reply, sizeof *reply, &call->ring_fd) <= 0)
        return -EPIPE;
    if (reply->payload_bytes > 0 && receive_payload(call->payload, reply->payload_bytes) < 0)
        return -EPIPE;
    return reply->error;
}

int collector_call(CollectorCall *call)
{
    return send_request(call) < 0 ? -EPIPE : receive_reply(call);
}

int collector_call_with(CollectorCall *call, const void *message, size_t size, int fd)
{
    if (send_request(call) < 0 || message_send_blocking(FD_COLLECTOR, message, size, fd) < 0)
        return -EPIPE;
    return receive_reply(call);
}

int collector_open(const Job *job, const Target *target, CollectorCall *call)
{
    _cleanup_free_ CollectorSpec *spec = NEW(CollectorSpec);
    _cleanup_(user_namespace_done) UserNamespace userns = user_namespace_find(job);

    spec->plan = job->plan;
    spec->owner = job->uid;
    spec->ptrace_namespace = user_namespace_with_ptrace(&userns);
    spec->awaits_exec = job->sampler.launch;
    spec->wants_arguments = job->recorder.reads_arguments && !job->plan.counts;
    spec->slows_triggers = job->sampler.rate_is_default;
    spec->is_paused = job->sampler.delay_usec > 0;
    memcpy(spec->threads, target->threads, sizeof spec->threads);

    call->type = COLLECT_OPEN;
    return collector_call_with(call, spec, sizeof *spec, target->cgroup_fd);
}
