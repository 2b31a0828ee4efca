/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/control/remote.h"

#include <sys/mman.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "common/varlink/address.h"
#include "common/varlink/message.h"
#include "common/varlink/protocol.h"

/* Longer than profd gives a recording that is stuck. */
#define TIMEOUT_SECONDS 150
#define READ_BYTES (256 * KIB)
#define REPLY_BYTES_MAX (16 * MIB)

Remote remote_make(const char *path)
{
    return (Remote){ .path = path, .fd = -1, .timeout_seconds = TIMEOUT_SECONDS };
}

void remote_close(Remote *remote)
{
    closep(&remote->fd);
    vector_free(&remote->input);
}

static int explain(Remote *remote, int code, Error *error)
{
    remote_close(remote);
    if (code == -ENOENT || code == -ECONNREFUSED)
        return error_set(error, -ECONNREFUSED,
                         "cannot connect to profd at %s: %s; is it running? Start it with "
                         "'systemctl start profd.socket', or name its socket with --socket or "
                         "PROFD_SOCKET",
                         remote->path, strerror(-code));
    if (code == -EAGAIN)
        return error_set(error, -ETIMEDOUT, "profd at %s did not answer within %d seconds",
                         remote->path, remote->timeout_seconds);
    if (code == -ECONNRESET)
        return error_set(error, code, "profd at %s closed the connection; its log may say why",
                         remote->path);
    return error_set(error, code, "cannot talk to profd at %s: %m", remote->path);
}

static int prepare_socket(Remote *remote)
{
    struct timeval timeout = { .tv_sec = remote->timeout_seconds };
    struct sockaddr_un address;
    bool is_new = remote->fd < 0;

    int r = unix_address(remote->path, &address);
    if (r < 0)
        return r;

    if (is_new)
        remote->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (remote->fd < 0 ||
        setsockopt(remote->fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) < 0 ||
        setsockopt(remote->fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0 ||
        (is_new && connect(remote->fd, (struct sockaddr *)&address, sizeof address) < 0))
        return negative_errno();
    return 0;
}

int remote_send(Remote *remote, const char *method, json_object *parameters, const char *flag,
                Error *error)
{
    _cleanup_json_ json_object *call = json_new_object();
    _cleanup_free_ char *name = must_asprintf(PROFD_INTERFACE ".%s", method);

    json_set_text(call, "method", name);
    json_set(call, "parameters", json_object_get(parameters));
    if (flag)
        json_set_boolean(call, flag, true);

    log_debug("calling %s at %s", method, remote->path);
    int r = prepare_socket(remote);
    const char *text = json_format(call);
    for (size_t size = strlen(text) + 1, sent = 0; r == 0 && sent < size;) {
        ssize_t n = TEMP_FAILURE_RETRY(send(remote->fd, text + sent, size - sent, MSG_NOSIGNAL));

        /* profd may have left its reason, which the next receive finds. */
        if (n < 0 && (errno == EPIPE || errno == ECONNRESET))
            break;
        if (n < 0)
            r = negative_errno();
        sent += n;
    }
    return r < 0 ? explain(remote, r, error) : 0;
}

static int read_more(Remote *remote, Error *error)
{
    Buffer *input = &remote->input;

    VECTOR_RESERVE(input, READ_BYTES);
    ssize_t n = TEMP_FAILURE_RETRY(read(remote->fd, input->items + input->n, READ_BYTES));
    if (n <= 0)
        return explain(remote, n < 0 ? negative_errno() : -ECONNRESET, error);
    input->n += n;
    return 0;
}

static int read_message(Remote *remote, json_object **ret, Error *error)
{
    Buffer *input = &remote->input;
    const uint8_t *end;

    while (!(end = input->n > 0 ? memchr(input->items, 0, input->n) : NULL)) {
        int r = input->n > REPLY_BYTES_MAX ? explain(remote, -EMSGSIZE, error)
                                           : read_more(remote, error);
        if (r < 0)
            return r;
    }

    size_t length = end - input->items;
    int r = varlink_parse_message((const char *)input->items, length, ret, error);
    input->n -= length + 1;
    memmove(input->items, end + 1, input->n);
    return r < 0 ? error_set(error, r, "%s is not profd's socket: %s", remote->path, error->message)
                 : 0;
}

int remote_receive(Remote *remote, json_object **ret, Error *error)
{
    _cleanup_json_ json_object *message = NULL;

    int r = read_message(remote, &message, error);
    if (r < 0)
        return r;

    json_object *parameters = json_get(message, "parameters", json_type_object);
    const char *failure = json_get_text(message, "error", NULL);
    if (failure && json_get_text(parameters, "message", NULL))
        return error_set(error, protocol_error_from_name(failure), "%s",
                         json_get_text(parameters, "message", ""));
    if (failure)
        return error_set(error, PROTOCOL_FAILED, "profd answers %s %s; is it older than profctl?",
                         failure, json_format(parameters));

    *ret = json_object_get(parameters);
    return json_get_boolean(message, "continues");
}

static int read_recording(json_object *json, RecordingInfo *ret, Error *error)
{
    int r = info_from_json(json, ret);

    return r < 0 ? error_set(error, r, "profd's description of a recording is malformed") : 0;
}

int remote_receive_recording(Remote *remote, RecordingInfo *ret, Error *error)
{
    _cleanup_json_ json_object *reply = NULL;

    int r = remote_receive(remote, &reply, error);
    return r < 0 ? r : read_recording(json_get(reply, "recording", json_type_object), ret, error);
}

int remote_send_id(Remote *remote, const char *method, const char *id, const char *flag,
                   Error *error)
{
    _cleanup_json_ json_object *parameters = json_new_object();

    json_set_text(parameters, "id", id);
    return remote_send(remote, method, parameters, flag, error);
}

int remote_call_id(Remote *remote, const char *method, const char *id, RecordingInfo *ret,
                   Error *error)
{
    return remote_send_id(remote, method, id, NULL, error)
               ?: remote_receive_recording(remote, ret, error);
}

int remote_list(Remote *remote, json_object *filter, RecordingVisitor *visit, void *userdata,
                Error *error)
{
    int r = remote_send(remote, "List", filter, "more", error) ?: 1;

    while (r > 0) {
        _cleanup_json_ json_object *reply = NULL;

        r = remote_receive(remote, &reply, error);
        json_object *page = json_get(reply, "recordings", json_type_array);
        for (size_t i = 0; i < json_length(page); i++) {
            _cleanup_(info_done) RecordingInfo info = {};

            if (read_recording(json_object_array_get_idx(page, i), &info, error) < 0)
                return -EBADMSG;
            visit(&info, userdata);
        }
    }
    return r;
}

static int copy_bytes(Remote *remote, uint64_t size, int fd, Error *error)
{
    for (;;) {
        size_t n = MIN(remote->input.n, size);

        int r = write_all(fd, remote->input.items, n);
        if (r < 0)
            return error_set(error, r, "cannot write the recording: %m");
        remote->input.n = 0;
        size -= n;

        r = size > 0 ? read_more(remote, error) : 0;
        if (r < 0 || size == 0)
            return r;
    }
}

int remote_fetch(Remote *remote, const char *id, RecordingInfo *ret, Error *error)
{
    _cleanup_json_ json_object *reply = NULL;
    _cleanup_close_ int fd = memfd_create("recording", MFD_CLOEXEC);

    if (fd < 0)
        return error_set_errno(error, "cannot hold a recording: %m");

    int r = remote_send_id(remote, "Fetch", id, "upgrade", error)
                ?: remote_receive(remote, &reply, error);
    if (r >= 0)
        r = copy_bytes(remote, json_get_integer(reply, "size"), fd, error)
                ?: read_recording(json_get(reply, "recording", json_type_object), ret, error);
    remote_close(remote);
    return r < 0 ? r : TAKE_FD(fd);
}
