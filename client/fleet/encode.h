/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Encodes a recording as rows of the fleet's tables. Samples are kept only as sums by stack and
 * task. */
#pragma once

#include "client/analysis/selection.h"
#include "client/fleet/insert-batch.h"

/* Adds the recording's rows to BATCH. Fails only if the recording cannot be read;
 * insert_batch_commit() reports failures to send. */
int encode_recording(const RecordingRef *ref, InsertBatch *batch, Error *error);
