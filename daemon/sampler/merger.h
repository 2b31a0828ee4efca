/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Merges the sampler's perf rings into one stream, in order of time.
 *
 * Each ring is in order by itself. A round reads the clock, then each ring's head, and yields the
 * records up to that time. Whatever such a record depends on (the MMAP2 of its code, the EXIT that
 * hides it) was written before it was, so it is in the same round or an earlier one. Later records
 * stay in their rings: nothing is copied, and nothing waits for a second round. */
#pragma once

#include "daemon/sampler/events.h"

typedef struct RingSource {
    Channel *channel;
    const struct perf_event_header *raw;
    PerfRecord record;
    EventRole role; /* of the event that wrote the record */
    uint32_t index;
} RingSource;

typedef struct RecordMerger {
    Events *events;
    uint64_t limit; /* the time up to which the last round went */

    /* Private. */
    VECTOR(RingSource) heap;
    bool yielded;
} RecordMerger;

void merger_begin_round(RecordMerger *order);

/* Returns the next record, which is valid until the next call, or NULL at the end of the round. */
const RingSource *merger_next(RecordMerger *order);

/* The round's records stay in place until this call, except for any that wrapped around the end of
 * its ring and had to be copied. */
void merger_end_round(RecordMerger *order);
