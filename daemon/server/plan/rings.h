/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sizes a recording's perf ring buffers, from its sampling rate and the ring memory that its owner
 * has left. */
#pragma once

#include "common/base/error.h"
#include "daemon/shared/control.h"

/* If the rings must be small, this shortens the plan's stack copy, and then lowers the plan's
 * rates. Returns the bytes to lock, which can be more than LEFT. */
uint64_t rings_choose_sizes(Job *job, uint64_t cpus, uint64_t left);
