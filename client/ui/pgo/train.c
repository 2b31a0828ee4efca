/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/pgo/train.h"

#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>

#include "client/control/foreground.h"
#include "client/pgo/portable/writer.h"
#include "client/util/subprocess.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"

#define SAMPLES_FROM_COMMAND 10000
#define SAMPLES_FROM_RECORDINGS 1000
#define MAX_USEC_DEFAULT (600 * USEC_PER_SEC)

/* Until then, the rate of samples is too uncertain to give up on. */
#define TRIAL_USEC (3 * USEC_PER_SEC)
#define GROWTH_MAX 10
#define RUNS_MARGIN 1.1

/* $0 is the number of runs. The output of the first run has been seen. */
#define REPEAT(redirection)                                                                        \
    "n=$0; while [ \"$n\" -gt 0 ]; do \"$@\" " redirection " > /dev/null || exit; n=$((n - 1)); "  \
    "done"

/* The samples that the trainer has so far. */
typedef struct Reading {
    Selection selection;
    Profile profile;
    SampledBinaries binaries;
} Reading;

typedef struct Recorder {
    Foreground foreground;
    Trainer *trainer;
    bool is_complete;
} Recorder;

void trainer_done(Trainer *trainer)
{
    VECTOR_FOREACH(id, &trainer->ids) {
        _cleanup_(remote_close) Remote remote = remote_make(trainer->spec.query.socket);
        _cleanup_(info_done) RecordingInfo deleted = {};
        Error error;

        if (remote_call_id(&remote, "Delete", *id, &deleted, &error) < 0)
            log_debug("recording %s stays with profd: %s", *id, error.message);
    }
    texts_free(&trainer->ids);
    texts_free(&trainer->paths);
    diagnostics_done(&trainer->diagnostics);
    portable_done(&trainer->result);
}

int trainer_select(const Trainer *trainer, Selection *ret, Error *error)
{
    _cleanup_vector_ Words ids = {};
    Query query = trainer->spec.query;

    VECTOR_APPEND(&ids, &trainer->ids);
    if (ids.n > 0)
        query.names = ids;
    return query_select(&query, ret, error);
}

static void reading_done(Reading *reading)
{
    sampled_binaries_done(&reading->binaries);
    profile_done(&reading->profile);
    selection_done(&reading->selection);
    *reading = (Reading){};
}

static int read_samples(Reading *reading, Trainer *trainer, Error *error)
{
    _cleanup_(source_tree_done) SourceTree directory = {};

    reading_done(reading);
    diagnostics_done(&trainer->diagnostics);

    int r = source_tree_open(&directory, ".", error)
                ?: trainer_select(trainer, &reading->selection, error);
    if (r < 0)
        return r;

    profile_init(&reading->profile, &reading->selection, &trainer->diagnostics);
    reading->profile.frames = FRAMES_NATIVE;
    return sampled_binaries_find(&reading->binaries, &reading->profile,
                                 &trainer->spec.query.binaries, &directory, error);
}

static int note_recording(Foreground *foreground, const RecordingInfo *info, Error *error)
{
    Recorder *recorder = (Recorder *)foreground;

    VECTOR_PUSH(&recorder->trainer->ids, must_strdup(format_id(info->id).text));
    recorder->is_complete = info->state == RECORDING_DONE;
    return 0;
}

/* A file as standard input is read from its start by each run. */
static void repeat_command(const Words *command, const char *runs, Words *ret)
{
    struct stat input;
    bool is_file = fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode);
    const Words *shell =
        WORDS_OF("/bin/sh", "-c", is_file ? REPEAT("< /dev/stdin") : REPEAT(""), runs);

    VECTOR_APPEND(ret, shell);
    VECTOR_APPEND(ret, command);
}

static int record(Trainer *trainer, const Words *command, Error *error)
{
    _cleanup_json_ json_object *parameters = json_new_object();
    RecordSpec spec = { trainer->spec.query.socket, parameters, .command = *command };
    Recorder recorder = { { &spec, .runs_again = true, .on_end = note_recording },
                          .trainer = trainer };
    sigset_t mask;

    json_set_text(parameters, "branches", "auto");
    json_set_text(parameters, "callGraph", "none");

    /* A run leaves all signals blocked. */
    sigprocmask(SIG_BLOCK, NULL, &mask);
    int r = foreground_run(&recorder.foreground, error);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    trainer->wait_status = recorder.foreground.wait_status;
    if (r < 0)
        return r;

    if (trainer->wait_status != 0)
        return error_set(error, -ECANCELED, "the training command %s",
                         format_wait_status(trainer->wait_status).text);
    if (!recorder.is_complete)
        return error_set(error, -EIO, "the training could not be recorded");
    if (recorder.foreground.should_not_repeat)
        return error_set(error, -EINTR, "the training was interrupted");
    return 0;
}

/* Fails if the project's busiest binary cannot be used, and warns of any other. */
static int check_binaries(const SampledBinaries *binaries, Diagnostics *diagnostics, Error *error)
{
    bool is_busiest = true;

    VECTOR_FOREACH(binary, &binaries->all) {
        is_busiest &= !binary->path;
        if (binary->path || (!binary->lacks_debug_info && !binary->was_replaced))
            continue;

        const char *reason = binary->lacks_debug_info
                                 ? "has no debug info; build it with -g, and do not strip it"
                                 : "has been replaced since it ran";
        if (is_busiest)
            return error_set(error, -ENODATA, "%s %s", binary->recorded_path, reason);
        diagnose_warning(diagnostics, "%s is left out: it %s", binary->recorded_path, reason);
    }
    return 0;
}

/* DETAIL follows the numbers, and may be empty. */
static int refuse_few_samples(const SampledBinaries *binaries, uint64_t needed, const char *detail,
                              Error *error)
{
    _cleanup_free_ char *others = sampled_binaries_list_others(binaries);

    return error_set(error, -ENOMSG,
                     "too few samples: the binaries below this directory have %" PRIu64
                     " of the %" PRIu64 " that are needed%s%s%s",
                     sampled_binaries_usable(binaries), needed, detail,
                     others ? "; the time went to " : "", others ?: "");
}

/* Returns POLLIN if standard input is a pipe with data, and POLLHUP if that has no writer. */
static int poll_pipe(void)
{
    struct pollfd input = { STDIN_FILENO, POLLIN, 0 };
    struct stat status;

    if (fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode))
        poll(&input, 1, 0);
    return input.revents;
}

/* BEFORE is from poll_pipe() before the first run. A pipe that stays open and empty, or was at its
 * end from the start, is what a script passes on and nothing reads. */
static bool has_used_up_input(int before)
{
    int now = poll_pipe();

    return !(now & POLLIN) && ((before & POLLIN) || (now & ~before & POLLHUP));
}

static int record_until_enough(Trainer *trainer, Reading *reading, uint64_t needed, Error *error)
{
    const TrainSpec *spec = &trainer->spec;
    uint64_t start = monotonic_nsec(), runs = 1;
    int pipe_before = poll_pipe();

    for (int r = record(trainer, &spec->command, error);;) {
        r = r ?: read_samples(reading, trainer, error) ?: check_binaries(&reading->binaries, NULL, error);

        uint64_t found = reading->binaries.own_branch_stacks, usec = usec_since(start);
        if (r < 0 || found >= needed)
            return r;

        double factor = RUNS_MARGIN * (double)needed / (double)MAX(found, 1);
        if (!spec->ignores_input && has_used_up_input(pipe_before))
            return refuse_few_samples(&reading->binaries, needed,
                                      ", and a pipe cannot be read again; redirect a file", error);
        if (usec > MIN(TRIAL_USEC, spec->max_usec ?: TRIAL_USEC) &&
            factor * (double)usec > (double)(spec->max_usec ?: MAX_USEC_DEFAULT))
            return refuse_few_samples(&reading->binaries, needed,
                                      ", and repeating the command would exceed --max-time", error);

        uint64_t more = (uint64_t)ceil((double)runs * fmin(factor - 1, GROWTH_MAX));
        ShortText number = format_id(more);
        _cleanup_vector_ Words command = {};

        log_info("%" PRIu64 " of %" PRIu64 " samples; running the command %s more time%s", found,
                 needed, number.text, plural(more));
        repeat_command(&spec->command, number.text, &command);
        r = record(trainer, &command, error);
        runs += more;
    }
}

static void describe_others(const SampledBinaries *binaries, Diagnostics *diagnostics)
{
    _cleanup_free_ char *others = sampled_binaries_list_others(binaries);
    bool is_minor = binaries->own_samples < binaries->samples / 4;

    if (others)
        diagnostics_add(diagnostics, is_minor ? LOG_WARNING : LOG_INFO,
                        "%s%s of the training's time was in the profile's binaries; other time "
                        "went to %s",
                        is_minor ? "only " : "",
                        format_share(binaries->own_samples, binaries->samples).text, others);
}

/* The text is parsed again, so that no profile is written that cannot be read. */
static int write_profile(Trainer *trainer, Reading *reading, SourceTree *tree, Error *error)
{
    _cleanup_(output_close) Output output = {};
    _cleanup_free_ char *text = NULL;
    size_t size = 0;

    FILE *stream = MUST(open_memstream(&text, &size));
    int r = portable_write(&reading->profile, &reading->binaries, tree, stream, error);
    fclose(stream);
    if (r < 0)
        return r;

    r = output_open_as(&output, trainer->spec.output, OUTPUT_PGO, error);
    if (r < 0)
        return r;
    fwrite(text, 1, size, output.stream);
    return portable_parse(&trainer->result, text, size, error) ?: output_commit(&output, error);
}

int trainer_run(Trainer *trainer, const TrainSpec *spec, Error *error)
{
    _cleanup_(source_tree_done) SourceTree tree = {};
    _cleanup_(reading_done) Reading reading = {};
    bool has_command = spec->command.n > 0;
    uint64_t needed =
        spec->min_samples ?: (has_command ? SAMPLES_FROM_COMMAND : SAMPLES_FROM_RECORDINGS);

    trainer->spec = *spec;
    int r = output_check(spec->output, OUTPUT_PGO, error)
                ?: source_tree_open(&tree, spec->source_directory ?: ".", error);
    if (r < 0)
        return r;

    r = has_command ? record_until_enough(trainer, &reading, needed, error)
                    : read_samples(&reading, trainer, error);
    if (r < 0)
        return r;
    r = check_binaries(&reading.binaries, &trainer->diagnostics, error);
    if (r < 0)
        return r;
    if (sampled_binaries_usable(&reading.binaries) < needed)
        return refuse_few_samples(&reading.binaries, needed, "", error);

    describe_others(&reading.binaries, &trainer->diagnostics);
    VECTOR_FOREACH(binary, &reading.binaries.all)
        if (binary->path)
            VECTOR_PUSH(&trainer->paths, must_strdup(binary->path));
    return write_profile(trainer, &reading, &tree, error);
}
