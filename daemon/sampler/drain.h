/* Moves records from the rings to the recorder, and counts those that do not make it. */
#pragma once

#include "daemon/sampler/attach.h"
#include "daemon/sampler/order.h"
#include "daemon/sampler/voucher.h"

typedef struct RateWindow {
    uint64_t second, samples;
} RateWindow;

typedef struct Drain {
    Cleaner cleaner;
    uint64_t last_mapping_time;

    /* Private. */
    Events *events;
    const Attachment *attachment;
    bool event_is_clock, slows_down;
    uint64_t traces, skipped_traces;
    Order order;
    Voucher voucher;
    Map first_ids;       /* by tid and channel, where events may overlap */
    RateWindow *windows; /* one for each channel */
    CleanProgress progress;
    uint64_t weight, duplicate_weight;
    uint64_t counted_lost, last_lost_count;
} Drain;

void drain_init(Drain *drain, const Job *job, Events *events, const Attachment *attachment);

/* Both block while the recorder is behind, and fail once it is gone. */
int drain_round(Drain *drain);
int drain_report_progress(Drain *drain, bool is_final);
