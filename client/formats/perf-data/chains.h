/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Completes the call chains of samples whose user part is elsewhere: in a later record, or in the
 * branch stack.
 *
 * With deferred unwinding, a sample's chain ends in a cookie. The kernel writes the user part, with
 * the same cookie, when the thread returns to user space. Until then the thread's samples and
 * renames wait here, in their order. Those of other threads go past them. */
#pragma once

#include "client/formats/perf-data/header.h"

typedef enum ChainState {
    CHAIN_AS_SAMPLED,
    CHAIN_JOINED,  /* its user part has been added, and the event's limit did not apply to that */
    CHAIN_MISSING, /* its user part never came */
} ChainState;

/* EVENT is an index in the facts' events. RECORD lasts only for the call. */
typedef int (*RecordHandler)(PerfRecord *record, size_t event, ChainState state, void *userdata,
                             Error *error);

/* A zeroed one needs the first three. */
typedef struct ChainJoiner {
    const PerfFacts *facts;
    RecordHandler handle;
    void *userdata;

    /* Private. */
    Map threads; /* by tid */
    size_t bytes;
    VECTOR(uint64_t) chain;
} ChainJoiner;

/* Takes the kernel's records in order of time, and passes each on now or later. */
int chain_joiner_add(ChainJoiner *joiner, const struct perf_event_header *raw, Error *error);
/* Passes on all that wait. */
int chain_joiner_flush(ChainJoiner *joiner, Error *error);
void chain_joiner_done(ChainJoiner *joiner);
