/* What `start` and `record` share. */
#pragma once

#include "client/options.h"
#include "client/remote.h"

/* Starts a recording with the options' parameters, and writes the id file. A failure leaves
 * neither a recording nor the files of an earlier run, which a script could take for this one's. */
int start_recording(Remote *remote, const Options *options, RecordingInfo *ret, Error *error);

/* Stops and deletes it, and removes those files. */
void discard_recording(Remote *remote, const Options *options, uint64_t id);
