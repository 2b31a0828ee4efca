/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A Source for the recordings in profd's store. Their names are ids, or "last". */
#pragma once

#include "client/analysis/selection.h"
#include "client/control/remote.h"

/* The source connects to profd only when it is first used. */
Source *daemon_source_new(const char *socket);

/* The source's connection, for other calls about its recordings. */
Remote *daemon_source_remote(Source *source);

/* Makes a selection of one stored recording, for which no debug info is looked up. */
void select_stored_recording(const char *socket, uint64_t id, Selection *ret);
