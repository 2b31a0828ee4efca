/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A Source for recording files. Their names are paths. */
#pragma once

#include "client/analysis/source.h"

/* This source has no state, and is never freed. */
extern Source file_source;

/* Opens the recording in FD, which can be closed afterwards. Messages name REF. */
int file_stream_open(int fd, const RecordingRef *ref, Detail detail, RecordingStream **ret,
                     Error *error);
