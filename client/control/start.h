/* What `start` shares with recordings in the foreground. */
#pragma once

#include "client/cli/options.h"
#include "client/control/remote.h"
#include "client/util/output.h"

/* What -o is for. */
OutputKind output_kind(const Options *options);

/* Starts a recording and writes the id file. A failure leaves no recording. -EEXIST: -o or the id
 * file is unusable. */
int start_recording(Remote *remote, const Options *options, json_object *parameters,
                    RecordingInfo *ret, Error *error);

/* After a start failed with CODE: removes the recording and the id file of an earlier run, which a
 * script could take for this one's. Nothing is removed if the command line asked for what cannot be
 * had. */
void remove_stale_files(const Options *options, int code);

/* Removes the recording that an earlier run left at -o. */
void remove_stale_output(const Options *options);

/* Stops and deletes a recording that was just started, and removes its id file. */
void discard_recording(Remote *remote, const Options *options, uint64_t id);
