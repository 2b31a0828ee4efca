#include "client/control/start.h"

#include <inttypes.h>

#include "client/cli/commands/commands.h"
#include "client/util/format.h"
#include "client/util/output.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/process.h"

OutputKind output_kind(const Options *options)
{
    if (json_get_boolean(options->start, "counts"))
        return OUTPUT_OTHER;
    return options->acts_as_perf ? OUTPUT_PERF_DATA : OUTPUT_RECORDING;
}

void remove_stale_output(const Options *options)
{
    /* Nothing tells stat's earlier text from a file that was named by mistake. */
    if (output_kind(options) != OUTPUT_OTHER)
        output_remove(options->output, output_kind(options));
}

void remove_stale_files(const Options *options, int code)
{
    static const int mistakes[] = { -EINVAL, -EEXIST, -ENOENT, -ESRCH, -EACCES, -EOPNOTSUPP };

    ARRAY_FOREACH(mistake, mistakes)
        if (code == *mistake)
            return;

    output_remove(options->id_file, OUTPUT_ID);
    remove_stale_output(options);
}

void discard_recording(Remote *remote, const Options *options, uint64_t id)
{
    _cleanup_(info_done) RecordingInfo stopped = {}, deleted = {};
    Error ignored;

    if (remote_call_id(remote, "Stop", format_id(id).text, &stopped, &ignored) == 0)
        remote_call_id(remote, "Delete", format_id(id).text, &deleted, &ignored);
    output_remove(options->id_file, OUTPUT_ID);
}

/* Better to learn it now than after an hour's build. */
static int check_outputs(const Options *options, Error *error)
{
    if (outputs_collide(options->output, options->id_file))
        return error_set(error, -EINVAL, "-o and --id-file name the same file");
    if (output_check(options->output, output_kind(options), error) < 0 ||
        output_check(options->id_file, OUTPUT_ID, error) < 0)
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

int start_recording(Remote *remote, const Options *options, json_object *parameters,
                    RecordingInfo *ret, Error *error)
{
    int r = check_outputs(options, error)
                ?: remote_send(remote, "Start", parameters, NULL, error)
                ?: remote_receive_recording(remote, ret, error);
    if (r < 0)
        return r;

    warn_if_pid_is_a_thread(parameters);
    r = options->id_file ? write_id_file(options->id_file, ret->id, error) : 0;
    if (r < 0)
        discard_recording(remote, options, ret->id);
    return r;
}

static int run(const Options *options, Error *error)
{
    _cleanup_(remote_close) Remote remote = remote_make(options->socket);
    _cleanup_(info_done) RecordingInfo info = {};

    if (!options_have_scope(options))
        return error_set(
            error, -EINVAL,
            "name a process with --pid or a scope such as --all, or run one with 'record'");

    int r = start_recording(&remote, options, options->start, &info, error);
    if (r < 0) {
        remove_stale_files(options, r);
        return r;
    }

    if (options->json)
        print_json(info_to_json(&info));
    else
        puts(format_id(info.id).text);
    return 0;
}

const Command command_start = {
    .name = "start",
    .summary = "profile a process or the machine, in the background",
    .usage = "start --pid PID|--tid LIST|--all|--cpu LIST|--cgroup PATH|--unit NAME [OPTIONS]",
    .description = "Attaches to all threads of the process and to its descendants, and prints the\n"
                   "recording's id. It ends at 'profctl stop', after --duration, or when the last\n"
                   "of them exits. Administrators can name the machine, CPUs, a cgroup or a unit.",
    .examples = "  id=$(profctl start --pid 4321)\n"
                "  profctl stop \"$id\"\n"
                "  profctl start --pid 4321 --duration 30s --label service=web\n"
                "  profctl start --unit builder.service --duration 5min",
    .groups = OPTIONS_SCOPE | OPTIONS_SAMPLING | OPTIONS_JSON,
    .run = run,
};
