/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/control/foreground.h"

#include <inttypes.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "client/control/descriptors.h"
#include "client/control/launch.h"
#include "client/control/memory-broker.h"
#include "client/control/preload.h"
#include "client/control/start.h"
#include "client/util/format.h"
#include "client/util/output.h"
#include "common/base/alloc.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/varlink/protocol.h"

/* A linker's command line can be far longer than a request. */
#define COMMAND_BYTES_MAX 6000

/* A build does not wait long for a profd that hangs. */
#define TIMEOUT_SECONDS 20

static json_object *describe_command(const Words *arguments)
{
    _cleanup_json_ json_object *words = json_new_array();
    size_t bytes = 0;

    VECTOR_FOREACH(word, arguments) {
        bytes += strlen(*word) + 1;
        json_append(words, json_new_text(bytes <= COMMAND_BYTES_MAX ? *word : "..."));
        if (bytes > COMMAND_BYTES_MAX)
            break;
    }
    return command_mask(words);
}

/* Stops the recording and passes it to `on_end`. Reports its own failure. Returns 1 if the
 * recording is complete, and 0 if it was cut short. */
static int finish_recording(Foreground *foreground, Remote *remote, uint64_t id, int exit_status,
                            const Launch *launch)
{
    _cleanup_json_ json_object *parameters = json_new_object();
    _cleanup_(info_done) RecordingInfo info = {};
    Error error;

    json_set_text(parameters, "id", format_id(id).text);
    if (exit_status != EXIT_STATUS_UNKNOWN) {
        json_set_integer(parameters, "exitStatus", exit_status);
        json_set_integer(parameters, "commandCpuUsec", launch->cpu_usec);
        if (json_get_boolean(foreground->spec->parameters, "counts"))
            json_set_integer(parameters, "commandUsec", launch->usec);
    }

    int r = remote_send(remote, "Stop", parameters, NULL, &error)
                ?: remote_receive_recording(remote, &info, &error)
                ?: foreground->on_end(foreground, &info, &error);
    if (r >= 0)
        return info.state == RECORDING_DONE;

    if (info.id)
        log_error("recording %" PRIu64 " could not be saved, and stays with profd: %s", id,
                  error.message);
    else
        log_error("recording %" PRIu64 " could not be finished: %s", id, error.message);
    remove_stale_output(foreground->spec);
    return r;
}

static int begin(Foreground *foreground, Remote *remote, json_object *parameters,
                 RecordingInfo *ret, Error *error)
{
    const RecordSpec *spec = foreground->spec;

    if (json_get_text(parameters, "branches", NULL))
        json_set_boolean(parameters, "willLend", true);
    if (start_has_scope(spec->parameters))
        json_set_boolean(parameters, "endsWithCaller", true);

    int r = start_recording(remote, spec, parameters, ret, error);
    if (r < 0)
        return r;

    if (streq(ret->branches, "emulated"))
        r = memory_broker_start(spec->socket, ret->id, (pid_t)json_get_integer(parameters, "pid"),
                                error);
    if (r < 0)
        discard_recording(remote, spec, ret->id);
    else if (foreground->on_start)
        foreground->on_start(foreground, ret);
    return r;
}

int foreground_status_without_profile(const RecordSpec *spec, int status)
{
    if (status != 0 || !spec->require_profile)
        return status;

    log_error("the recording was not saved whole, which --require-profile demands");
    return EXIT_CANNOT_PROFILE;
}

/* Returns the command's exit status. */
static int run_launched(Foreground *foreground, Launch *launch)
{
    const RecordSpec *spec = foreground->spec;
    const char *paths[] = { spec->output, spec->socket };

    if (!foreground->runs_again)
        descriptors_release(paths, ELEMENTSOF(paths));

    foreground->wait_status = launch_run(launch, &spec->command);
    foreground->should_not_repeat = launch->exec_error < 0 || launch->was_interrupted;
    return launch_exit_status(foreground->wait_status);
}

/* Takes the place of a recording that could not start for the cause in ERROR. */
static int run_unprofiled(Foreground *foreground, const Error *error)
{
    const RecordSpec *spec = foreground->spec;
    Launch launch;

    if (!spec->keep_going || spec->command.n == 0) {
        log_error("%s", error->message);
        return EXIT_CANNOT_PROFILE;
    }

    log_warning("running the command without a profile: %s", error->message);
    output_remove(spec->id_file, OUTPUT_ID);
    if (launch_prepare(&launch, &spec->command, NULL) < 0)
        return launch_in_place(&spec->command);

    int status = run_launched(foreground, &launch);
    if (launch.exec_error == 0)
        remove_stale_output(spec);
    return foreground_status_without_profile(spec, status);
}

int foreground_give_up(const RecordSpec *spec, const Error *error)
{
    Foreground foreground = { .spec = spec };

    int status = run_unprofiled(&foreground, error);
    launch_repeat_signal(foreground.wait_status);
    return status;
}

/* CODE and ERROR say why the recording did not start. Returns as foreground_run() does. */
static int handle_failed_start(Foreground *foreground, int code, const Error *error)
{
    if (is_usage_error(code))
        return -EINVAL;
    if (!foreground->spec->keep_going || foreground->spec->command.n == 0)
        remove_stale_files(foreground->spec, code);
    return run_unprofiled(foreground, error);
}

static int run_command(Foreground *foreground, Remote *remote, json_object *parameters,
                       Error *error)
{
    const RecordSpec *spec = foreground->spec;
    _cleanup_(info_done) RecordingInfo info = {};
    _cleanup_free_ char *preload = NULL;
    Launch launch;

    int r = json_get_boolean(parameters, "heap") ? preload_find(&preload, error) : 0;
    if (r < 0)
        return handle_failed_start(foreground, r, error);

    r = launch_prepare(&launch, &spec->command, preload);
    if (r < 0)
        return handle_failed_start(foreground, error_set(error, r, "cannot start a process: %m"),
                                   error);

    /* With a scope, the command only says for how long. */
    bool is_target = !start_has_scope(spec->parameters);
    if (is_target) {
        json_set_integer(parameters, "pid", launch.pid);
        json_set_boolean(parameters, "launch", true);
        json_set(parameters, "command", describe_command(&spec->command));
    }

    r = begin(foreground, remote, parameters, &info, error);
    /* A new connection afterwards also finds a profd that has been restarted. */
    remote_close(remote);
    if (r < 0) {
        launch_cancel(&launch);
        return handle_failed_start(foreground, r, error);
    }

    int status = run_launched(foreground, &launch);
    if (launch.exec_error < 0) {
        discard_recording(remote, spec, info.id);
        return status;
    }

    r = finish_recording(foreground, remote, info.id, is_target ? status : EXIT_STATUS_UNKNOWN,
                         &launch);
    return r > 0 ? status : foreground_status_without_profile(spec, status);
}

static char *describe_process(json_object *parameters)
{
    size_t n = json_length(json_get(parameters, "threads", json_type_array));

    if (n > 0)
        return must_asprintf("%zu thread%s", n, plural(n));
    return must_asprintf("process %" PRIu64, json_get_integer(parameters, "pid"));
}

static int run_until_stopped(Foreground *foreground, Remote *remote, json_object *parameters,
                             Error *error)
{
    const RecordSpec *spec = foreground->spec;
    _cleanup_(info_done) RecordingInfo info = {};
    struct sigaction hangup;
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    _cleanup_close_ int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);

    int r = begin(foreground, remote, parameters, &info, error);
    if (r < 0)
        return handle_failed_start(foreground, r, error);

    _cleanup_free_ char *scope = format_scope(&info) ?: describe_process(parameters);
    if (!spec->is_quiet && !spec->prints_json)
        log_info("%s %s; press Ctrl-C to stop", info.counts ? "counting" : "recording", scope);

    if (remote_send_id(remote, "Wait", format_id(info.id).text, NULL, error) == 0)
        TEMP_FAILURE_RETRY(
            poll((struct pollfd[]){ { remote->fd, POLLIN, 0 }, { signal_fd, POLLIN, 0 } }, 2, -1));
    remote_close(remote);
    r = finish_recording(foreground, remote, info.id, EXIT_STATUS_UNKNOWN, NULL);
    if (r < 0 && !spec->require_profile)
        return EXIT_FAILURE;
    return r > 0 ? 0 : foreground_status_without_profile(spec, 0);
}

int foreground_run(Foreground *foreground, Error *error)
{
    const RecordSpec *spec = foreground->spec;
    _cleanup_(remote_close) Remote remote = remote_make(spec->socket);
    _cleanup_json_ json_object *parameters = json_copy(spec->parameters);

    remote.timeout_seconds = TIMEOUT_SECONDS;
    foreground->should_not_repeat = true;
    if (spec->command.n == 0)
        return start_has_scope(spec->parameters)
                   ? run_until_stopped(foreground, &remote, parameters, error)
                   : error_set(error, -EINVAL,
                               "give a command to run, or a process with --pid, or a scope such as "
                               "--all");

    return run_command(foreground, &remote, parameters, error);
}
