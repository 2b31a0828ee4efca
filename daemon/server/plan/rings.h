/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sizes a recording's rings, from its rate and what its owner has left. */
#pragma once

#include "common/base/error.h"
#include "daemon/shared/control.h"

/* If the rings must be small, it shortens the plan's stack copy, and then lowers its rates. Returns
 * the bytes to lock, which can be more than LEFT. */
uint64_t rings_choose_sizes(Job *job, uint64_t cpus, uint64_t left);
