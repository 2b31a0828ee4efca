#include <inttypes.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "client/commands/commands.h"
#include "client/commands/start.h"
#include "client/export/formats.h"
#include "client/launch.h"
#include "client/lend.h"
#include "client/wording.h"
#include "common/base/io.h"
#include "common/base/log.h"

/* A linker's command line can be far longer than a request. */
#define COMMAND_BYTES_MAX 6000

/* A build does not wait long for a profd that hangs. */
#define TIMEOUT_SECONDS 20

static json_object *describe_command(char *const *argv)
{
    json_object *words = json_new_array();
    size_t bytes = 0;

    for (; *argv && (bytes += strlen(*argv) + 1) <= COMMAND_BYTES_MAX; argv++)
        json_append(words, json_new_text(*argv));
    if (*argv)
        json_append(words, json_new_text("..."));
    return words;
}

static int save(const Options *options, uint64_t id, Error *error)
{
    _cleanup_(selection_done) Selection selection = { .remote = remote_make(options->socket) };
    _cleanup_(output_close) Output output = {};
    _cleanup_(info_done) RecordingInfo deleted = {};
    ShortText name = format_id(id);
    Exporter *write = options->acts_as_perf ? export_perf : export_profd;

    VECTOR_PUSH(&selection.sources, { must_strdup(name.text), false });
    int r = output_open(&output, options->output, error)
                ?: write(options, &selection, &output, error) ?: output_commit(&output, error);
    if (r == 0 && options->acts_as_perf)
        remote_call_id(&selection.remote, "Delete", name.text, &deleted, error);
    return r;
}

static void summarize(const Options *options, const RecordingInfo *info)
{
    _cleanup_json_ json_object *json = info_to_json(info);

    if (options->json)
        fprintf(stderr, "%s\n", json_format(json));
    else if (options->quiet)
        warn_about_quality(info);
    else
        log_summary(info);
}

/* Stops the recording, saves it and sums it up. Reports its own failure. */
static int conclude(Remote *remote, const Options *options, uint64_t id, int exit_status)
{
    _cleanup_json_ json_object *parameters = json_new_object();
    _cleanup_(info_done) RecordingInfo info = {};
    Error error;

    json_set_text(parameters, "id", format_id(id).text);
    if (exit_status != EXIT_STATUS_UNKNOWN)
        json_set_integer(parameters, "exitStatus", exit_status);

    int r = remote_send(remote, "Stop", parameters, NULL, &error)
                ?: remote_receive_recording(remote, &info, &error);
    if (r == 0)
        summarize(options, &info);

    r = r ?: options->output ? save(options, id, &error) : 0;
    if (r < 0) {
        log_error("recording %" PRIu64 " could not be %s: %s", id, info.id ? "saved" : "finished",
                  error.message);
        output_remove(options->output);
    }
    return r;
}

static int begin(Remote *remote, const Options *options, RecordingInfo *ret, Error *error)
{
    if (json_get_text(options->start, "branches", NULL))
        json_set_boolean(options->start, "willLend", true);

    int r = start_recording(remote, options, ret, error);
    if (r < 0 || !streq(ret->branches, "emulated"))
        return r;

    r = lend_memory(options->socket, ret->id, (pid_t)json_get_integer(options->start, "pid"),
                    error);
    if (r < 0)
        discard_recording(remote, options, ret->id);
    return r;
}

/* When the command closes its end of a pipe, the other end should notice. */
static void release_standard_descriptors(const Options *options)
{
    _cleanup_close_ int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    dup2(null, STDIN_FILENO);
    if (!options->output || !output_is_written_in_place(options->output))
        dup2(null, STDOUT_FILENO);
}

static int record_command(Remote *remote, const Options *options, char *const *argv)
{
    _cleanup_(info_done) RecordingInfo info = {};
    Launch launch;
    Error error;

    if (launch_prepare(&launch, argv, &error) < 0) {
        log_error("%s", error.message);
        return EXIT_CANNOT_PROFILE;
    }

    /* With --pid, the command only says for how long. */
    bool is_target = !json_get_integer(options->start, "pid");
    if (is_target) {
        json_set_integer(options->start, "pid", launch.pid);
        json_set_boolean(options->start, "launch", true);
        json_set(options->start, "command", describe_command(argv));
    }

    bool is_recording = begin(remote, options, &info, &error) == 0;
    if (!is_recording && !options->keep_going) {
        log_error("%s", error.message);
        launch_cancel(&launch);
        return EXIT_CANNOT_PROFILE;
    }
    if (!is_recording)
        log_warning("running the command without a profile: %s", error.message);

    /* A new connection afterwards also finds a profd that has been restarted. */
    remote_close(remote);
    release_standard_descriptors(options);

    int exec_error, status = launch_run(&launch, &exec_error);
    if (exec_error < 0)
        log_error("cannot run %s: %s", argv[0], strerror(-exec_error));
    if (is_recording && exec_error < 0)
        discard_recording(remote, options, info.id);
    else if (is_recording)
        conclude(remote, options, info.id,
                 is_target ? launch_exit_status(status) : EXIT_STATUS_UNKNOWN);

    launch_repeat_signal(status);
    return launch_exit_status(status);
}

static int record_process(Remote *remote, const Options *options)
{
    _cleanup_(info_done) RecordingInfo info = {};
    struct sigaction hangup;
    sigset_t signals;
    Error error;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    _cleanup_close_ int signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);

    if (begin(remote, options, &info, &error) < 0) {
        log_error("%s", error.message);
        return EXIT_CANNOT_PROFILE;
    }
    if (!options->quiet && !options->json)
        log_info("recording process %" PRIu64 "; press Ctrl-C to stop",
                 json_get_integer(options->start, "pid"));

    if (remote_send_id(remote, "Wait", format_id(info.id).text, NULL, &error) == 0)
        TEMP_FAILURE_RETRY(
            poll((struct pollfd[]){ { remote->fd, POLLIN, 0 }, { signal_fd, POLLIN, 0 } }, 2, -1));
    remote_close(remote);
    return conclude(remote, options, info.id, EXIT_STATUS_UNKNOWN) < 0 ? EXIT_FAILURE : 0;
}

static int run(const Options *options, Error *error)
{
    _cleanup_(remote_close) Remote remote = remote_make(options->socket);
    _cleanup_vector_ VECTOR(char *) argv = {};

    remote.timeout_seconds = TIMEOUT_SECONDS;
    if (options->output && streq(options->output, "-"))
        return error_set(error, -EINVAL, "standard output is the command's; give -o a file");
    if (options->acts_as_perf && output_is_written_in_place(options->output))
        return error_set(error, -EINVAL, "a perf.data goes to a regular file, and %s is none",
                         options->output);
    if (options->arguments.n == 0)
        return json_get_integer(options->start, "pid")
                   ? record_process(&remote, options)
                   : error_set(error, -EINVAL, "give a command to run, or a process with --pid");

    VECTOR_FOREACH(argument, &options->arguments)
        VECTOR_PUSH(&argv, (char *)*argument);
    VECTOR_PUSH(&argv, NULL);
    return record_command(&remote, options, argv.items);
}

const Command command_record = {
    .name = "record",
    .summary = "run a command and profile it",
    .usage = "record [OPTIONS] [--] COMMAND...\n"
             "record --pid PID [OPTIONS] [-- COMMAND...]",
    .description =
        "Profiles the command and its descendants, and exits as the command does. Exits\n"
        "with 125, and does not run the command, if profiling cannot start. With --pid it\n"
        "profiles that process instead, until Ctrl-C or for as long as the command runs.",
    .examples = "  profctl record -- make -j8\n"
                "  profctl record -o build.profd --label package=zlib -- make check\n"
                "  profctl record -b -o train.profd -- make check\n"
                "  profctl record -p 4321 -- sleep 10",
    .groups = OPTIONS_SAMPLING | OPTIONS_RECORD | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .takes_command = true,
    .run = run,
};
