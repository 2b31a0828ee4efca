/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/merger.h"

#include "common/base/clock.h"

static bool is_ours(const Channel *channel)
{
    return channel->role == ROLE_PLANNED || channel->role == ROLE_SIDEBAND;
}

/* Decodes the source's next record. Returns whether it belongs to this round. */
static bool load(const RecordMerger *order, RingSource *source)
{
    Channel *channel = source->channel;
    const Events *events = order->events;

    while ((source->raw = ring_peek(&channel->ring))) {
        const PerfLayout *layout = &events->sideband_layout;
        const OpenEvent *writer =
            events_find(events, perf_record_id(layout, source->raw, source->raw->size));

        source->role = writer ? writer->role : channel->role;
        source->index = writer ? writer->index : 0;
        if (channel->role == ROLE_PLANNED)
            layout = &events->layouts[source->index];
        if (perf_record_decode(layout, source->raw, source->raw->size, &source->record) == 0)
            return source->record.time <= order->limit;
        ring_advance(&channel->ring, source->raw);
    }
    return false;
}

static void sift_down(RecordMerger *order, size_t i)
{
    RingSource *heap = order->heap.items;

    for (size_t child; (child = 2 * i + 1) < order->heap.n; i = child) {
        if (child + 1 < order->heap.n && heap[child + 1].record.time < heap[child].record.time)
            child++;
        if (heap[i].record.time <= heap[child].record.time)
            break;

        RingSource later = heap[i];
        heap[i] = heap[child];
        heap[child] = later;
    }
}

void merger_begin_round(RecordMerger *order)
{
    order->limit = monotonic_nsec();
    order->yielded = false;

    CHANNELS_FOREACH(channel, &order->events->channels) {
        RingSource source = { .channel = channel };

        if (!is_ours(channel))
            continue;
        ring_snapshot(&channel->ring);
        if (load(order, &source))
            VECTOR_PUSH(&order->heap, source);
    }
    for (size_t i = order->heap.n / 2; i-- > 0;)
        sift_down(order, i);
}

const RingSource *merger_next(RecordMerger *order)
{
    RingSource *first = order->heap.items;

    if (order->yielded) {
        ring_advance(&first->channel->ring, first->raw);
        if (!load(order, first))
            *first = order->heap.items[--order->heap.n];
        sift_down(order, 0);
    }

    order->yielded = order->heap.n > 0;
    return order->yielded ? first : NULL;
}

void merger_end_round(RecordMerger *order)
{
    CHANNELS_FOREACH(channel, &order->events->channels) {
        if (is_ours(channel))
            ring_release(&channel->ring);
    }
}
