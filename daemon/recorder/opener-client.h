/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Asks profd-opener for a file, from either thread. */
#pragma once

#include "daemon/shared/control.h"

/* Returns a descriptor, or a negative errno. -ETIMEDOUT: a file system hangs, on this request or on
 * an earlier one for the same user. */
int opener_ask(OpenerRequest *request);
