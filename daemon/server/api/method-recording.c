/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The methods that act on one recording: Show, Stop, Wait, Delete, Fetch and Lend. */
#include <inttypes.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/parse.h"
#include "common/varlink/protocol.h"
#include "daemon/server/api/methods.h"
#include "daemon/server/base/audit.h"
#include "daemon/server/run/run.h"

#define ID_PARAMETER                                                                               \
    {                                                                                              \
        .name = "id", .type = json_type_string, .required = true                                   \
    }

static Run *run_of(const Connection *connection, const RecordingInfo *info)
{
    return supervisor_find_run(&connection->server->supervisor, info->id);
}

/* Returns whether the call has been answered. */
static bool report_failure(Connection *connection, const Run *run)
{
    if (run->phase == RUN_FAILED)
        connection_fail(connection, run->failure, "%s", run->error.message);
    return run->phase == RUN_FAILED;
}

static void show(Connection *connection, json_object *parameters)
{
    _cleanup_(info_done) RecordingInfo info = {};

    if (find_recording(connection, parameters, &info))
        reply_with_recording(connection, &info);
}

static void await_end(Connection *connection, void *subject)
{
    Run *run = subject;

    if (run->phase == RUN_ENDED)
        reply_with_recording(connection, &run->info);
    else if (!report_failure(connection, run))
        connection_wait(connection, &run->waiters, await_end);
}

static void wait_for_end(Connection *connection, json_object *parameters)
{
    _cleanup_(info_done) RecordingInfo info = {};

    if (!find_recording(connection, parameters, &info))
        return;
    if (run_of(connection, &info))
        await_end(connection, run_of(connection, &info));
    else
        reply_with_recording(connection, &info);
}

static void stop(Connection *connection, json_object *parameters)
{
    _cleanup_(info_done) RecordingInfo info = {};

    if (!find_recording(connection, parameters, &info))
        return;

    Run *run = run_of(connection, &info);
    int status = (int)json_get_integer(parameters, "exitStatus");
    bool is_new_status = json_get(parameters, "exitStatus", json_type_int) &&
                         (run ? &run->info : &info)->exit_status == EXIT_STATUS_UNKNOWN;

    if (run) {
        if (is_new_status)
            run_set_exit_status(
                run, (RecorderNotice){ status, json_get_integer(parameters, "commandUsec"),
                                       json_get_integer(parameters, "commandCpuUsec") });
        run_stop(run);
        await_end(connection, run);
        return;
    }

    /* A command can outlast its recording's duration. */
    if (is_new_status) {
        info.exit_status = status;
        store_save(&connection->server->store, &info);
    }
    reply_with_recording(connection, &info);
}

static void delete_recording(Connection *connection, json_object *parameters)
{
    _cleanup_(info_done) RecordingInfo info = {};

    if (!find_recording(connection, parameters, &info))
        return;
    if (run_of(connection, &info)) {
        connection_fail(connection, PROTOCOL_STILL_RUNNING,
                        "recording %" PRIu64 " is still running; stop it first with "
                        "'profctl stop %" PRIu64 "'",
                        info.id, info.id);
        return;
    }

    int r = store_delete(&connection->server->store, info.id);
    if (r < 0) {
        connection_fail(connection, PROTOCOL_FAILED,
                        "profd cannot delete recording %" PRIu64 ": %s", info.id, strerror(-r));
        return;
    }
    audit(AUDIT_DELETED, &info, "recording %" PRIu64 " deleted by uid %u", info.id,
          connection->peer.uid);
    reply_with_recording(connection, &info);
}

/* Takes over FD, which may be an error. */
static void send_file(Connection *connection, const RecordingInfo *info, int fd)
{
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0) {
        connection_fail(connection, PROTOCOL_FAILED, "profd cannot read recording %" PRIu64 ": %s",
                        info->id, strerror(fd < 0 ? -fd : errno));
        closep(&fd);
        return;
    }

    /* Until it has been read, a file takes its room even if it is a copy or has been deleted. */
    uint64_t sending = connection->account->sending_bytes;
    if (sending > 0 && sending + status.st_size > 2 * connection->server->config.stored_per_user) {
        connection_fail(connection, PROTOCOL_LIMIT_EXCEEDED,
                        "your other clients have yet to read more than stored_per_user allows; let "
                        "them finish, or end them");
        closep(&fd);
        return;
    }

    json_object *reply = json_new_object();
    json_set(reply, "recording", info_to_json(info));
    json_set_integer(reply, "size", status.st_size);
    connection_reply_file(connection, reply, fd, status.st_size);
}

static void send_finished_file(Connection *connection, const RecordingInfo *info)
{
    send_file(connection, info,
              store_open_file(&connection->server->store, info->id, RECORDING_FILE_NAME));
}

static void await_file(Connection *connection, void *subject)
{
    Run *run = subject;

    if (report_failure(connection, run))
        return;

    if (run->phase == RUN_ENDED) {
        send_finished_file(connection, &run->info);
    } else if (run->snapshot_fd >= 0) {
        int fd = fcntl(run->snapshot_fd, F_DUPFD_CLOEXEC, 0);
        send_file(connection, &run->info, fd < 0 ? negative_errno() : fd);
    } else if (run->phase != RUN_RECORDING) {
        connection_wait(connection, &run->waiters, await_file);
    } else {
        int r = run->snapshot_fd == NO_SNAPSHOT ? run_request_snapshot(run) : run->snapshot_fd;
        if (r < 0)
            send_file(connection, &run->info, r);
        else
            connection_wait(connection, &run->waiters, await_file);
    }
}

static void fetch(Connection *connection, json_object *parameters)
{
    _cleanup_(info_done) RecordingInfo info = {};

    if (!connection->call.upgrade)
        connection_fail(connection, PROTOCOL_BAD_REQUEST,
                        "Fetch must be called with \"upgrade\": true");
    else if (!find_recording(connection, parameters, &info))
        return;
    else if (run_of(connection, &info))
        await_file(connection, run_of(connection, &info));
    else
        send_finished_file(connection, &info);
}

static void lend(Connection *connection, json_object *parameters)
{
    _cleanup_(info_done) RecordingInfo info = {};

    if (!connection->call.upgrade) {
        connection_fail(connection, PROTOCOL_BAD_REQUEST,
                        "Lend must be called with \"upgrade\": true");
        return;
    }
    if (!find_recording(connection, parameters, &info))
        return;

    /* An administrator's rights must not reach a user's emulator. */
    const Run *run = run_of(connection, &info);
    if (info.owner != connection->peer.uid)
        connection_fail(connection, PROTOCOL_PERMISSION_DENIED,
                        "only its owner can lend to recording %" PRIu64, info.id);
    else if (!run || !run->emulator)
        connection_fail(connection, PROTOCOL_INVALID_ARGUMENT,
                        "recording %" PRIu64 " has no running emulator", info.id);
    else
        helper_send(run->emulator, "", 1, connection_give_up(connection));
}

const Method method_lend = { PROFD_INTERFACE ".Lend", lend, .is_urgent = true,
                             .parameters = PARAMETERS(ID_PARAMETER, ) };
const Method method_show = { PROFD_INTERFACE ".Show", show,
                             .parameters = PARAMETERS(ID_PARAMETER, ) };
const Method method_wait = { PROFD_INTERFACE ".Wait", wait_for_end,
                             .parameters = PARAMETERS(ID_PARAMETER, ) };
const Method method_fetch = { PROFD_INTERFACE ".Fetch", fetch,
                              .parameters = PARAMETERS(ID_PARAMETER, ) };
const Method method_delete = { PROFD_INTERFACE ".Delete", delete_recording,
                               .parameters = PARAMETERS(ID_PARAMETER, ) };
const Method method_stop = {
    PROFD_INTERFACE ".Stop",
    stop,
    .is_urgent = true,
    .parameters = PARAMETERS(
        ID_PARAMETER, { .name = "exitStatus", .type = json_type_int, .max = UINT8_MAX },
        { .name = "commandUsec", .type = json_type_int, .max = LIMIT_DURATION_USEC },
        { .name = "commandCpuUsec", .type = json_type_int, .max = LIMIT_DURATION_USEC }, ),
};
