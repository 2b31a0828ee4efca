/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns a recording into the fleet's rows. Of its samples, only sums by stack and task remain. */
#pragma once

#include "client/analysis/selection.h"
#include "client/fleet/insert-batch.h"

/* A failure is the recording's. Those of sending show in insert_batch_commit(). */
int encode_recording(const RecordingRef *ref, InsertBatch *batch, Error *error);
