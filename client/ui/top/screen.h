/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Draws `top` on the terminal with ncurses, and handles its keys. */
#pragma once

#include "client/ui/top/rolling-recording.h"

/* Returns when the user quits, a signal asks us to end, or after DURATION_USEC unless that is zero.
 */
int screen_run(RollingRecording *rolling, uint64_t interval_usec, uint64_t duration_usec,
               Error *error);
