/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Completes the call chains of samples whose user-space part is stored elsewhere: in a later
 * record, or in the branch stack.
 *
 * With deferred unwinding, a sample's chain ends in a cookie. The kernel writes the user part, with
 * the same cookie, when the thread returns to user space. Until then the thread's samples and COMM
 * records are queued here, in order. Those of other threads overtake them. */
#pragma once

#include "client/formats/perf-data/header.h"

typedef enum ChainState {
    CHAIN_AS_SAMPLED,
    CHAIN_JOINED,  /* the user part was added; the event's depth limit does not apply to it */
    CHAIN_MISSING, /* the user part never arrived */
} ChainState;

/* EVENT is an index in PerfMetadata.events. RECORD is valid only during the call. */
typedef int (*RecordHandler)(PerfRecord *record, size_t event, ChainState state, void *userdata,
                             Error *error);

/* Set `metadata`, `handle` and `userdata`, and zero the rest. */
typedef struct ChainJoiner {
    const PerfMetadata *metadata;
    RecordHandler handle;
    void *userdata;

    /* Private. */
    Map threads; /* by tid */
    size_t bytes;
    VECTOR(uint64_t) chain;
} ChainJoiner;

/* Takes the next of the kernel's records, in time order, and passes it to `handle` now or later. */
int chain_joiner_add(ChainJoiner *joiner, const struct perf_event_header *raw, Error *error);
/* Passes all queued records to `handle`, without waiting for their user parts. */
int chain_joiner_flush(ChainJoiner *joiner, Error *error);
void chain_joiner_done(ChainJoiner *joiner);
