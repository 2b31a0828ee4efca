#include "client/cli/commands/commands.h"
#include "client/control/foreground.h"
#include "client/control/launch.h"
#include "client/control/start.h"
#include "client/formats/formats.h"
#include "client/util/format.h"

static int save(const Options *options, uint64_t id, Error *error)
{
    _cleanup_(selection_done) Selection selection = { .remote = remote_make(options->socket) };
    _cleanup_(output_close) Output output = {};
    _cleanup_(info_done) RecordingInfo deleted = {};
    ShortText name = format_id(id);
    Exporter *write = options->acts_as_perf ? export_perf : export_profd;

    VECTOR_PUSH(&selection.sources, { .name = must_strdup(name.text), .is_file = false });
    int r = output_open_as(&output, options->output, output_kind(options), error)
                ?: write(options, &selection, &output, error) ?: output_commit(&output, error);
    if (r == 0 && options->acts_as_perf)
        remote_call_id(&selection.remote, "Delete", name.text, &deleted, error);
    return r;
}

static int summarize_and_save(Foreground *foreground, const RecordingInfo *info, Error *error)
{
    const Options *options = foreground->options;
    _cleanup_json_ json_object *json = info_to_json(info);

    if (options->json)
        fprintf(stderr, "%s\n", json_format(json));
    else if (options->quiet)
        warn_about_quality(info);
    else
        log_summary(info);
    return options->output ? save(options, info->id, error) : 0;
}

static int run(const Options *options, Error *error)
{
    Foreground foreground = { .options = options, .on_end = summarize_and_save };

    if (options->output && streq(options->output, "-"))
        return error_set(error, -EINVAL, "standard output is the command's; give -o a file");
    if (options->acts_as_perf && output_is_written_in_place(options->output))
        return error_set(error, -EINVAL, "a perf.data goes to a regular file, and %s is none",
                         options->output);

    int status = foreground_run(&foreground, error);
    launch_repeat_signal(foreground.wait_status);
    return status;
}

const Command command_record = {
    .name = "record",
    .summary = "run a command and profile it",
    .usage =
        "record [OPTIONS] [--] COMMAND...\n"
        "record --pid PID|--all|--cpu LIST|--cgroup PATH|--unit NAME [OPTIONS] [-- COMMAND...]",
    .description =
        "Profiles the command and its descendants, and exits as the command does. Exits\n"
        "with 125, and does not run the command, if profiling cannot start. With a scope it\n"
        "profiles that instead, until Ctrl-C or for as long as the command runs.",
    .examples = "  profctl record -- make -j8\n"
                "  profctl record -o build.profd --label package=zlib -- make check\n"
                "  profctl record -b -o train.profd -- make check\n"
                "  profctl record -p 4321 -- sleep 10\n"
                "  profctl record -a -- sleep 10",
    .groups = OPTIONS_SCOPE | OPTIONS_SAMPLING | OPTIONS_RECORD | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .takes_command = true,
    .run = run,
};
