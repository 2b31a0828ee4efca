/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Starts a recording, and manages its output file (-o) and its id file (--id-file). */
#pragma once

#include "client/control/remote.h"
#include "client/util/output.h"

typedef struct RecordSpec {
    const char *socket;
    json_object *parameters; /* for profd's Start method; a command's pid and arguments are added */
    Words command;           /* may be empty if the parameters name a scope */

    const char *output; /* where the result is saved, or NULL */
    OutputKind output_kind;
    const char *id_file; /* where the recording's id is written, or NULL */

    bool keep_going;      /* run the command even if the recording cannot start */
    bool require_profile; /* fail if the recording is not complete */
    bool is_quiet, prints_json;
} RecordSpec;

/* Whether the parameters of Start name a scope: a running process or a system-wide target, as
 * opposed to a command to launch. */
static inline bool start_has_scope(json_object *parameters)
{
    return start_is_system_wide(parameters) || json_get_integer(parameters, "pid");
}

/* Starts a recording and writes the id file. A failure leaves no recording. -EEXIST: -o or the id
 * file is unusable. */
int start_recording(Remote *remote, const RecordSpec *spec, json_object *parameters,
                    RecordingInfo *ret, Error *error);

/* Call this after a start failed with CODE. It removes the output and the id file of an earlier
 * run, which a script could take for this run's. Nothing is removed if CODE shows a mistake on the
 * command line, such as a missing process, a denied permission or an unsupported request. */
void remove_stale_files(const RecordSpec *spec, int code);

/* Removes the recording that an earlier run left at -o. */
void remove_stale_output(const RecordSpec *spec);

/* Stops and deletes a recording that was just started, and removes its id file. */
void discard_recording(Remote *remote, const RecordSpec *spec, uint64_t id);
