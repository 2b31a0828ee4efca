/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The perf rings of a recording that does not use profd-collector. A channel is one ring.
 *
 * Each CPU has a ring for samples and one for sideband (fork, exec, mmap, exit). Both wake us only
 * as they fill up. But a binary must be opened before it is deleted, so a third ring, the doorbell,
 * wakes us at any mmap (and, unavoidably, fork or exit). Each such wake-up costs the target an
 * interrupt, so while mappings keep coming we mute the doorbell and poll.
 *
 * For emulated branch stacks there is a fourth ring, which the emulator reads; see triggers.h. */
#pragma once

#include "common/base/map.h"
#include "common/perf/ring.h"
#include "daemon/shared/control.h"

typedef struct Channel {
    Ring ring; /* mapped when an event first needs it */
    int fd; /* an idle event of our own that holds the ring, so that the ring outlives any target */
    EventRole role;
    uint32_t cpu;
    uint64_t size;
} Channel;

typedef struct Channels {
    VECTOR(Channel) all;
    Map by_role_and_cpu;
} Channels;

#define CHANNELS_FOREACH(channel, channels)                                                        \
    VECTOR_FOREACH(channel, &(channels)->all)                                                      \
        if (!channel->ring.page) {                                                                 \
        } else

/* Prepares a channel for each role on each possible CPU. A sampler cannot do that once it has given
 * up root. */
int channels_init(Channels *channels, const Job *job, const IdVector *possible,
                  const IdVector *online);

/* Redirects the event's records to its CPU's ring, if the event writes any. */
int channels_connect(Channels *channels, const OpenEvent *event);

/* Whether any doorbell has rung since the doorbells were last muted. */
bool channels_doorbell_rang(Channels *channels);
void channels_mute_doorbells(Channels *channels, bool muted);
