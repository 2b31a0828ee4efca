/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Triggers are the sampling events that wake the emulator; these are the ones that are used without
 * profd-collector. They are per task and sample only user mode, so they show nothing that the owner
 * could not see. */
#pragma once

#include "daemon/sampler/events.h"

/* Sends the triggers' rings to the emulator, and closes SOCKET. */
int triggers_hand_over(const Events *events, int socket);

/* Each new task starts a fresh period, so a thousand runs of a brief program would all be emulated
 * at the same few points. Call this at each exit: it gives later tasks another, shorter period. */
void triggers_vary(Events *events, uint64_t now);

/* Counts the samples that a stuck emulator has left in full rings, or that did not fit there. */
uint64_t triggers_count_abandoned(const Events *events);
