/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Handles CPU hotplug. A perf event of a cgroup or a whole CPU dies silently when that CPU goes
 * offline. By then the sampler lacks the privilege to open another, so it asks profd to, one CPU at
 * a time. */
#pragma once

#include "daemon/sampler/events.h"

typedef struct Hotplug {
    uint64_t changes; /* incremented whenever sideband (non-sample) records may have been missed */

    /* Private. */
    Events *events;
    int online_fd;
    uint64_t online_hash;
    /* By CPU: a sysfs file that is removed if it goes offline, however briefly. */
    VECTOR(struct pollfd) tokens;
    VECTOR(bool) is_served; /* by CPU */
    uint64_t next_repair;
    bool is_asking;
    int failure;
} Hotplug;

/* Call hotplug_init() just before the events are opened, and hotplug_begin() just after. */
void hotplug_init(Hotplug *hotplug, Events *events);
void hotplug_begin(Hotplug *hotplug);

/* Checks whether a CPU has come online or gone offline. The check is cheap. */
void hotplug_notice(Hotplug *hotplug);
/* Closes the events of CPUs that have gone offline, and asks profd for the events of one that has
 * come online. */
void hotplug_repair(Hotplug *hotplug, uint64_t now);

/* Handles one message of profd's answer, and takes over any descriptor in it. */
void hotplug_take_answer(Hotplug *hotplug, const SamplerCommand *command, uint64_t now);
