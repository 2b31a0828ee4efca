/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads the state of a language's runtime through a file, such as /proc/PID/mem. */
#pragma once

#include <stddef.h>

#include "daemon/shared/runtime/walk-state.h"

/* Fills in WALK's output from its `memory_fd`. Returns the output's size in bytes. */
size_t runtime_read(RuntimeWalk *walk);
