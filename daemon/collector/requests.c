/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/collector/requests.h"

#include <sys/socket.h>

#include "common/base/io.h"
#include "common/base/message.h"
#include "common/base/thread.h"
#include "daemon/collector/recording.h"
#include "daemon/collector/rings.h"
#include "daemon/collector/runtimes.h"
#include "daemon/collector/sideband.h"

#define THREAD_STACK_BYTES (256 * KIB)

typedef struct SamplerConnection {
    CollectorState *collector;
    CollectedRecording recording;
} SamplerConnection;

/* A request with all that came with it, and its reply with all that goes with that. */
typedef struct Call {
    CollectorRequest request;
    int fd;
    CollectorSpec *spec;
    int cgroup_fd;
    RuntimeReport report;

    CollectorReply reply;
    int ring_fd;
    Buffer payload;
} Call;

static void call_done(Call *call)
{
    closep(&call->fd);
    closep(&call->cgroup_fd);
    closep(&call->ring_fd);
    vector_free(&call->payload);
    free(call->spec);
}

/* Takes a ring's descriptor or an error. */
static int reply_with_ring(Call *call, int fd, uint64_t bytes)
{
    call->ring_fd = fd;
    call->reply.ring_bytes = bytes;
    return MIN(fd, 0);
}

/* Takes a number of threads or an error. */
static int reply_with_threads(Call *call, int n)
{
    call->reply.n_threads = (uint32_t)MAX(n, 0);
    return MIN(n, 0);
}

static int open_recording(CollectorState *collector, CollectedRecording *recording, Call *call)
{
    closep(&recording->wake_fd);
    recording->wake_fd = TAKE_FD(call->fd);

    int r = recording_open(collector, recording, call->spec, call->cgroup_fd);
    return call->spec->plan.counts ? r : reply_with_ring(call, r, recording->ring_bytes);
}

static int give_emulator_ring(CollectedRecording *recording, Call *call)
{
    uint64_t cpu = call->request.value;

    if (cpu >= recording->emulator_rings.n || recording->emulator_rings.items[cpu] < 0)
        return -ENODEV;
    return reply_with_ring(call, TAKE_FD(recording->emulator_rings.items[cpu]),
                           recording->emulator_ring_bytes);
}

static int give_sideband(CollectorState *collector, CollectedRecording *recording, Call *call)
{
    /* The sampler is awake, and about to get whatever this read finds. */
    recording->is_woken = true;
    sideband_read(collector);
    recording->is_woken = false;
    call->reply.has_urgent_sideband = TAKE_VALUE(recording->has_urgent_sideband, false);
    call->payload = TAKE_VALUE(recording->sideband, (Buffer){});
    return 0;
}

static int resize_ring(CollectorState *collector, CollectedRecording *recording, Call *call)
{
    int fd = recording_resize_ring(collector, recording, call->request.value);

    return reply_with_ring(call, fd, recording->ring_bytes);
}

static int dispatch(CollectorState *collector, CollectedRecording *recording, Call *call)
{
    if (!recording->id && call->request.type != COLLECT_OPEN)
        return -EPROTO;

    switch (call->request.type) {
    case COLLECT_OPEN:
        return open_recording(collector, recording, call);
    case COLLECT_EMULATOR_RING:
        return give_emulator_ring(recording, call);
    case COLLECT_SNAPSHOT:
        return recording_snapshot(collector, recording, call->fd, &call->payload);
    case COLLECT_START:
        recording->is_started = true;
        return 0;
    case COLLECT_JOIN:
        return reply_with_threads(call, recording_join(collector, recording, call->fd));
    case COLLECT_ADMIT:
        return reply_with_threads(call, recording_admit(collector, recording, call->fd));
    case COLLECT_READ:
        return give_sideband(collector, recording, call);
    case COLLECT_MEASURE:
        recording_measure(recording, (uint32_t)call->request.value, &call->reply);
        return 0;
    case COLLECT_SWEEP:
        return reply_with_threads(call, recording_sweep(collector, recording, call->request.value));
    case COLLECT_REPORT_OFF_CPU:
        return recordings_report_off_cpu(collector);
    case COLLECT_SET_PAUSED:
        return recording_set_paused(collector, recording, call->request.value);
    case COLLECT_RESIZE:
        return resize_ring(collector, recording, call);
    case COLLECT_RUNTIME:
        runtimes_take_report(collector, recording, &call->report);
        return 0;
    default:
        return -EPROTO;
    }
}

static bool receive_call(int socket, Call *call)
{
    if (message_await(socket, &call->request, sizeof call->request, &call->fd) <= 0)
        return false;
    if (call->request.type == COLLECT_RUNTIME)
        return message_await(socket, &call->report, sizeof call->report, NULL) > 0;
    if (call->request.type != COLLECT_OPEN)
        return true;

    call->spec = NEW(CollectorSpec);
    return message_await(socket, call->spec, sizeof *call->spec, &call->cgroup_fd) > 0;
}

static int send_reply(int socket, Call *call)
{
    const Buffer *payload = &call->payload;

    call->reply.payload_bytes = payload->n;
    int r = message_send_blocking(socket, &call->reply, sizeof call->reply, call->ring_fd);
    for (size_t sent = 0; r == 0 && sent < payload->n; sent += COLLECTOR_PACKET_BYTES)
        r = message_send_blocking(socket, payload->items + sent,
                                  MIN(payload->n - sent, COLLECTOR_PACKET_BYTES), -1);
    return r;
}

/* No sampler can hold up another, since the socket is used only without the mutex. */
static bool serve_call(CollectorState *collector, CollectedRecording *recording)
{
    _cleanup_(call_done) Call call = { .fd = -1, .cgroup_fd = -1, .ring_fd = -1 };

    if (!receive_call(recording->socket, &call))
        return false;

    pthread_mutex_lock(&collector->mutex);
    call.reply.error = dispatch(collector, recording, &call);
    recording_read_counters(collector, recording, &call.reply);
    pthread_mutex_unlock(&collector->mutex);
    return send_reply(recording->socket, &call) == 0;
}

static void *serve(void *userdata)
{
    _cleanup_free_ SamplerConnection *connection = userdata;
    CollectorState *collector = connection->collector;
    CollectedRecording *recording = &connection->recording;

    while (serve_call(collector, recording))
        continue;

    pthread_mutex_lock(&collector->mutex);
    recording_close(collector, recording);
    pthread_mutex_unlock(&collector->mutex);

    closep(&recording->socket);
    closep(&recording->wake_fd);
    if (recording->id)
        rings_remove(&collector->program, recording->id, (uint32_t)recording->emulator_rings.n);
    vector_free(&recording->emulator_rings);
    return NULL;
}

int requests_serve(CollectorState *collector, const CollectorClient *client, int socket)
{
    SamplerConnection *connection = NEW(SamplerConnection);

    *connection =
        (SamplerConnection){ collector, { .client = *client, .socket = socket, .wake_fd = -1 } };

    int r = thread_start(THREAD_STACK_BYTES, serve, connection, NULL);
    if (r < 0) {
        close(socket);
        free(connection);
    }
    return r;
}
