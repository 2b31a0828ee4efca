/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Synthesizes records from /proc, to tell the recorder about tasks whose start it did not see. */
#pragma once

#include "common/stream/sanitizer.h"
#include "daemon/sampler/proc.h"

/* Both read TASK's process and all its threads from /proc, and return whether its mappings could be
 * read. A kernel thread has none, nor has a process that is gone. synthesize_process() then still
 * passes on the names, and takes pid 0 for the idle task. synthesize_readable_process() passes on
 * nothing: for a sampler that acts as the owner, that is the access check. */
bool synthesize_process(Sanitizer *sanitizer, TaskId task, uint64_t time);
bool synthesize_readable_process(Sanitizer *sanitizer, TaskId task, uint64_t time);
