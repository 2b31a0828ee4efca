/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An event of a cgroup or a whole CPU dies when that CPU goes offline, and says nothing. We cannot
 * open another by then, so we ask profd for it, one CPU at a time. */
#pragma once

#include "daemon/sampler/events.h"

typedef struct Hotplug {
    uint64_t changes; /* rises whenever sideband may have been missed */

    /* Private. */
    Events *events;
    int online_fd;
    uint64_t online_hash;
    VECTOR(struct pollfd) tokens; /* by CPU: a file that goes when it does, however briefly */
    VECTOR(bool) is_served;       /* by CPU */
    uint64_t next_repair;
    bool is_asking;
    int failure;
} Hotplug;

/* To be called just before the events are opened, and just after. */
void hotplug_init(Hotplug *hotplug, Events *events);
void hotplug_begin(Hotplug *hotplug);

/* Looks for a CPU that has come or gone. It is cheap. */
void hotplug_notice(Hotplug *hotplug);
/* Closes the events of CPUs that have gone, and asks for those of one that has come. */
void hotplug_repair(Hotplug *hotplug, uint64_t now);

/* Takes a part of profd's answer, and any descriptor in it. */
void hotplug_take_answer(Hotplug *hotplug, const SamplerCommand *command, uint64_t now);
