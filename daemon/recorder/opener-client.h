/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Asks profd-opener, the helper that opens binaries for a system-wide recording, for a file. Both
 * the stream reader thread and the main thread may call this. */
#pragma once

#include "daemon/shared/control.h"

/* Returns a descriptor, or a negative errno. -ETIMEDOUT means that a file system hangs, on this
 * request or on an earlier one for the same user. */
int opener_ask(OpenerRequest *request);
