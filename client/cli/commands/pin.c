/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/cli/commands/commands.h"
#include "client/sources/daemon.h"
#include "client/util/format.h"

static int set_pins(const Options *options, bool is_pinned, Error *error)
{
    _cleanup_(selection_done) Selection selection = {};
    _cleanup_json_ json_object *changed = json_new_array();

    int r = select_stored_recordings(options, &selection, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(ref, &selection.recordings) {
        _cleanup_json_ json_object *parameters = json_new_object();
        _cleanup_(info_done) RecordingInfo info = {};

        json_set_text(parameters, "id", ref->name);
        json_set_boolean(parameters, "pinned", is_pinned);
        r = remote_send(daemon_source_remote(selection.server), "Pin", parameters, NULL, error)
                ?: remote_receive_recording(daemon_source_remote(selection.server), &info, error);
        if (r == PROTOCOL_NOT_FOUND && selection_skip_missing(&selection, ref))
            continue;
        if (r < 0)
            return r;
        json_append(changed, json_new_text(format_id(info.id).text));
    }
    if (options->json)
        print_json(TAKE_PTR(changed));
    return 0;
}

static int pin(const Options *options, Error *error)
{
    return set_pins(options, true, error);
}

static int unpin(const Options *options, Error *error)
{
    return set_pins(options, false, error);
}

const Command command_pin = {
    .name = "pin",
    .summary = "keep recordings from expiring",
    .usage = "pin [RECORDING...] [OPTIONS]",
    .description =
        "Pins recordings, so that profd does not remove them automatically. profd otherwise\n"
        "removes old recordings, and the oldest ones of a user who is over quota. Pinned\n"
        "recordings still count towards the quota. --json prints their ids.",
    .examples = "  profctl pin 42\n"
                "  profctl pin --label release=1.0",
    .groups = OPTIONS_FILTER | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .run = pin,
};

const Command command_unpin = {
    .name = "unpin",
    .summary = "let recordings expire again",
    .usage = "unpin [RECORDING...] [OPTIONS]",
    .description = "Undoes 'pin'. A recording that has already expired is then removed at once.",
    .examples = "  profctl unpin 42",
    .groups = OPTIONS_FILTER | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .run = unpin,
};
