/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/control/start.h"

#include "client/util/format.h"
#include "common/base/log.h"
#include "common/base/process.h"

void remove_stale_output(const RecordSpec *spec)
{
    /* Nothing tells stat's earlier text from a file that was named by mistake. */
    if (spec->output_kind != OUTPUT_OTHER)
        output_remove(spec->output, spec->output_kind);
}

void remove_stale_files(const RecordSpec *spec, int code)
{
    static const int mistakes[] = { -EINVAL,
                                    -EEXIST,
                                    -ENOENT,
                                    -EACCES,
                                    PROTOCOL_INVALID_ARGUMENT,
                                    PROTOCOL_NOT_FOUND,
                                    PROTOCOL_NO_SUCH_PROCESS,
                                    PROTOCOL_PERMISSION_DENIED,
                                    PROTOCOL_UNSUPPORTED };

    ARRAY_FOREACH(mistake, mistakes)
        if (code == *mistake)
            return;

    output_remove(spec->id_file, OUTPUT_ID);
    remove_stale_output(spec);
}

void discard_recording(Remote *remote, const RecordSpec *spec, uint64_t id)
{
    _cleanup_(info_done) RecordingInfo stopped = {}, deleted = {};
    Error ignored;

    if (remote_call_id(remote, "Stop", format_id(id).text, &stopped, &ignored) == 0)
        remote_call_id(remote, "Delete", format_id(id).text, &deleted, &ignored);
    output_remove(spec->id_file, OUTPUT_ID);
}

/* Better to learn it now than after an hour's build. */
static int check_outputs(const RecordSpec *spec, Error *error)
{
    if (outputs_collide(spec->output, spec->id_file))
        return error_set(error, -EINVAL, "-o and --id-file name the same file");
    if (output_check(spec->output, spec->output_kind, error) < 0 ||
        output_check(spec->id_file, OUTPUT_ID, error) < 0)
        return -EEXIST;
    return 0;
}

static int write_id_file(const char *path, uint64_t id, Error *error)
{
    _cleanup_(output_close) Output output = {};

    int r = output_open_as(&output, path, OUTPUT_ID, error);
    if (r < 0)
        return r;

    fprintf(output.stream, "%s\n", format_id(id).text);
    return output_commit(&output, error);
}

static void warn_if_pid_is_a_thread(json_object *parameters)
{
    uint32_t pid = (uint32_t)json_get_integer(parameters, "pid");
    _cleanup_(task_status_done) TaskStatus status = {};

    if (!pid || json_get_boolean(parameters, "launch") ||
        json_get(parameters, "threads", json_type_array))
        return;
    if (task_status_read(pid, &status) == 0 && status.tgid != pid)
        log_warning("%u is a thread, so all of its process %u is profiled; for that thread alone, "
                    "use -t %u",
                    pid, status.tgid, pid);
}

int start_recording(Remote *remote, const RecordSpec *spec, json_object *parameters,
                    RecordingInfo *ret, Error *error)
{
    int r = check_outputs(spec, error)
                ?: remote_send(remote, "Start", parameters, NULL, error)
                ?: remote_receive_recording(remote, ret, error);
    if (r < 0)
        return r;

    warn_if_pid_is_a_thread(parameters);
    r = spec->id_file ? write_id_file(spec->id_file, ret->id, error) : 0;
    if (r < 0)
        discard_recording(remote, spec, ret->id);
    return r;
}
