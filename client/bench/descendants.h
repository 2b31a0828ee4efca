/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Signals all processes below one, whatever their process group or session. That one must be a
 * child subreaper, so that orphans stay below it. It gets no signal itself. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Whether the kernel lists a task's children, which needs CONFIG_PROC_CHILDREN. */
bool descendants_are_listed(void);

/* With SIGSTOP, this returns only when none of them runs any more. */
void descendants_signal(pid_t ancestor, int number);
