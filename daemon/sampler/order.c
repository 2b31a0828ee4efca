#include "daemon/sampler/order.h"

#include "common/base/clock.h"

/* Decodes the source's next record. Returns whether it belongs to this round. */
static bool load(const Order *order, Source *source)
{
    Channel *channel = source->channel;
    const PerfLayout *layout =
        channel->is_sideband ? &order->events->sideband_layout : &order->events->sample_layout;

    while ((source->raw = ring_peek(&channel->ring))) {
        if (perf_record_decode(layout, source->raw, source->raw->size, &source->record) == 0)
            return source->record.time <= order->limit;
        ring_advance(&channel->ring, source->raw);
    }
    return false;
}

static void sift_down(Order *order, size_t i)
{
    Source *heap = order->heap.items;

    for (size_t child; (child = 2 * i + 1) < order->heap.n; i = child) {
        if (child + 1 < order->heap.n && heap[child + 1].record.time < heap[child].record.time)
            child++;
        if (heap[i].record.time <= heap[child].record.time)
            break;

        Source later = heap[i];
        heap[i] = heap[child];
        heap[child] = later;
    }
}

void order_begin_round(Order *order)
{
    order->limit = monotonic_nsec();
    order->yielded = false;

    VECTOR_FOREACH(channel, &order->events->channels) {
        Source source = { .channel = channel };

        ring_snapshot(&channel->ring);
        if (load(order, &source))
            VECTOR_PUSH(&order->heap, source);
    }
    for (size_t i = order->heap.n / 2; i-- > 0;)
        sift_down(order, i);
}

const Source *order_next(Order *order)
{
    Source *first = order->heap.items;

    if (order->yielded) {
        ring_advance(&first->channel->ring, first->raw);
        if (!load(order, first))
            *first = order->heap.items[--order->heap.n];
        sift_down(order, 0);
    }

    order->yielded = order->heap.n > 0;
    if (order->yielded)
        return first;

    VECTOR_FOREACH(channel, &order->events->channels)
        ring_release(&channel->ring);
    return NULL;
}
