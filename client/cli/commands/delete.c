/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/cli/commands/commands.h"
#include "client/sources/daemon.h"
#include "client/util/format.h"
#include "common/base/log.h"

/* Replaces "last" with its id, since after a deletion it could mean another recording. */
static int resolve_last(Selection *selection, Error *error)
{
    VECTOR_FOREACH(ref, &selection->recordings) {
        _cleanup_(info_done) RecordingInfo info = {};

        if (!streq(ref->name, "last"))
            continue;

        int r = recording_ref_describe(ref, &info, error);
        if (r < 0)
            return r;
        free(ref->name);
        ref->name = must_strdup(format_id(info.id).text);
    }
    return 0;
}

static int run(const Options *options, Error *error)
{
    _cleanup_(selection_done) Selection selection = {};
    _cleanup_(interner_free) Interner seen = {};
    _cleanup_json_ json_object *deleted = json_new_array();
    uint64_t bytes = 0;
    int status = 0;

    if (options->arguments.n == 0 && json_object_object_length(options->filter) == 0)
        return error_set(error, -EINVAL, "name the recordings to delete, or select them");

    /* A clean-up job that finds nothing to do has not failed. */
    int r = select_stored_recordings(options, &selection, error);
    if (r < 0 && r != -ENOMSG)
        return r;

    r = resolve_last(&selection, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(ref, &selection.recordings) {
        _cleanup_(info_done) RecordingInfo info = {};
        uint32_t known = interner_count(&seen);

        if (ref->is_pinned || intern(&seen, 0, ref->name) <= known)
            continue;

        r = remote_call_id(daemon_source_remote(selection.server), "Delete", ref->name, &info,
                           error);
        if (r == PROTOCOL_NOT_FOUND && selection_skip_missing(&selection, ref))
            continue;

        /* What profd refuses for one recording does not keep the others. */
        if (r < 0 && (!is_protocol_error(r) || r == PROTOCOL_PERMISSION_DENIED))
            return r;
        if (r < 0) {
            log_error("%s", error->message);
            status = EXIT_FAILURE;
            continue;
        }
        json_append(deleted, json_new_text(ref->name));
        bytes += info.bytes;
    }

    if (options->json)
        print_json(TAKE_PTR(deleted));
    else if (status == 0 || json_length(deleted) > 0)
        log_info("deleted %zu recording%s, %s", json_length(deleted), plural(json_length(deleted)),
                 format_size(bytes).text);
    return status;
}

const Command command_delete = {
    .name = "delete",
    .summary = "delete recordings",
    .usage = "delete RECORDING...\n"
             "delete --label NAME=VALUE|--since TIME|--until TIME|--user USER|--always-on ...",
    .description =
        "Deletes finished recordings from profd's store. A pinned recording is deleted only if\n"
        "you name it, not if options select it. --json prints the deleted ids.",
    .examples = "  profctl delete 41 42\n"
                "  profctl delete --until '7 days'",
    .groups = OPTIONS_FILTER | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .run = run,
};
