/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <inttypes.h>
#include <unistd.h>

#include "client/cli/commands/commands.h"
#include "client/fleet/catalog.h"
#include "client/fleet/encode.h"
#include "client/util/format.h"
#include "common/base/log.h"

/* One query asks the fleet whether it has this many recordings. */
#define RECORDINGS_AT_ONCE 500

typedef struct Push {
    const Options *options;
    Selection selection;
    ClickHouse server;
    InsertBatch batch;
    Interner known; /* the uuids that are there, or on their way */
    Texts uuids;    /* of the current candidates */
    VECTOR(RecordingRef *) candidates;
    size_t n_seen, n_present, n_running, n_failed;
    bool shows_progress;
} Push;

static void push_done(Push *push)
{
    selection_done(&push->selection);
    insert_batch_done(&push->batch);
    clickhouse_close(&push->server);
    interner_free(&push->known);
    texts_free(&push->uuids);
    vector_free(&push->candidates);
}

/* It leaves the cursor at its start, so that a message replaces it. */
static void show_progress(void *userdata)
{
    const Push *push = userdata;

    if (push->shows_progress)
        fprintf(stderr, "\033[KPushing %zu of %zu, %s sent\r", MAX(push->n_seen, 1),
                push->selection.recordings.n, format_size(push->batch.bytes_sent).text);
}

static void clear_progress(const Push *push)
{
    if (push->shows_progress)
        fputs("\033[K", stderr);
}

/* A recording that cannot be read must not keep the others from ever being pushed. */
static void leave_out(Push *push, RecordingRef *ref, int code, const Error *error)
{
    clear_progress(push);
    if (code == -ENOENT && selection_skip_missing(&push->selection, ref))
        return;
    log_error("%s", error->message);
    push->n_failed++;
}

static void consider(Push *push, RecordingRef *ref)
{
    _cleanup_(info_done) RecordingInfo info = {};
    bool is_named = json_object_object_length(push->options->filter) == 0;
    Error error;

    int r = recording_ref_describe(ref, &info, &error);
    if (r == 0 && json_length(info.parts) > 0)
        r = recording_ref_prefix_error(
            ref,
            error_set(&error, -EEXIST, "a merge could count its parts twice; push those instead"),
            &error);
    else if (r == 0 && info.state == RECORDING_RUNNING && is_named)
        r = recording_ref_prefix_error(
            ref,
            error_set(&error, -EBUSY,
                      ref->source->is_file
                          ? "it was saved while it ran; push the finished recording"
                          : "it is still running; stop it first"),
            &error);

    if (r < 0) {
        leave_out(push, ref, r, &error);
    } else if (info.state == RECORDING_RUNNING) {
        push->n_running++;
    } else {
        /* "last" may mean another recording by the time that it is read. */
        if (!ref->source->is_file)
            free(TAKE_VALUE(ref->name, must_strdup(format_id(info.id).text)));
        VECTOR_PUSH(&push->uuids, must_strdup(info.uuid));
        VECTOR_PUSH(&push->candidates, ref);
    }
}

static int prepare(void *userdata, Error *error)
{
    Push *push = userdata;

    return schema_ensure(&push->server, error)
               ?: fleet_catalog_find(&push->server, &push->uuids, &push->known, error);
}

static int push_candidates(Push *push, Error *error)
{
    int r =
        push->candidates.n > 0 ? clickhouse_retry(push->options->retries, prepare, push, error) : 0;

    for (size_t i = 0; r == 0 && i < push->candidates.n; i++) {
        uint32_t n_known = interner_count(&push->known);

        push->n_seen++;
        if (intern(&push->known, 0, push->uuids.items[i]) <= n_known) {
            push->n_present++;
            continue;
        }

        show_progress(push);
        r = encode_recording(push->candidates.items[i], &push->batch, error);
        if (r < 0)
            leave_out(push, push->candidates.items[i], r, error);
        r = insert_batch_commit(&push->batch, false, error);
    }
    texts_free(&push->uuids);
    push->candidates.n = 0;
    return r ?: insert_batch_commit(&push->batch, true, error);
}

static void summarize(const Push *push)
{
    uint64_t n = push->batch.n_visible;

    if (push->options->json) {
        json_object *json = json_new_object();

        json_set_integer(json, "pushed", n);
        json_set_integer(json, "present", push->n_present);
        json_set_integer(json, "running", push->n_running);
        json_set_integer(json, "failed", push->n_failed);
        json_set_integer(json, "bytes", push->batch.bytes_sent);
        print_json(json);
        return;
    }

    _cleanup_free_ char *present = must_asprintf("; %zu %s there already", push->n_present,
                                                 push->n_present == 1 ? "was" : "were");
    _cleanup_free_ char *running = must_asprintf("; %zu still running", push->n_running);
    log_info("pushed %" PRIu64 " recording%s in %s%s%s", n, plural(n),
             format_size(push->batch.bytes_sent).text, push->n_present ? present : "",
             push->n_running ? running : "");
}

static int run(const Options *options, Error *error)
{
    _cleanup_(push_done) Push push = { options, .shows_progress = isatty(STDERR_FILENO) };
    Query local = options_query(options);

    if (!options->query.fleet.url)
        return error_set(error, -EINVAL, "give --fleet, with the URL of a ClickHouse server");

    local.fleet = (FleetAddress){};
    push.batch = (InsertBatch){ &push.server, options->retries, show_progress, .userdata = &push };
    int r = clickhouse_open(&options->query.fleet, &push.server, error)
                ?: query_select(&local, &push.selection, error);
    if (r < 0 && r != -ENOMSG)
        return r;

    r = 0;
    for (size_t i = 0; r == 0 && i < push.selection.recordings.n; i++) {
        consider(&push, &push.selection.recordings.items[i]);
        if (push.candidates.n == RECORDINGS_AT_ONCE || i + 1 == push.selection.recordings.n)
            r = push_candidates(&push, error);
    }
    clear_progress(&push);
    if (r < 0)
        return r != -EAGAIN ? r
                            : error_set(error, r, "%s; it is safe to push again", error->message);

    summarize(&push);
    return push.n_failed > 0 ? EXIT_FAILURE : 0;
}

const Command command_push = {
    .name = "push",
    .summary = "upload recordings to a fleet's ClickHouse",
    .usage = "push [RECORDING...] --fleet URL [OPTIONS]",
    .description =
        "Uploads the selected recordings, skipping those that are still running or that the\n"
        "fleet already has. A RECORDING is an id, 'last' (the default) or a file. The first\n"
        "push creates the tables. It is always safe to push again. 'list', 'report', 'diff'\n"
        "and 'export' read the uploaded recordings with --fleet URL.",
    .examples = "  profctl push --fleet https://fleet.example:8443\n"
                "  profctl push --fleet \"$URL\" --since '7 days' --credentials ~/.netrc\n"
                "  profctl report --fleet \"$URL\" --label package=zlib --by host",
    .groups = OPTIONS_PUSH | OPTIONS_FILTER | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .run = run,
};
