/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/ingest/wakers.h"

#include <stdio.h>

void waker_tracker_done(WakerTracker *tracker)
{
    map_free(&tracker->stacks);
}

/* Returns what `stacks` had for the thread, or zero. The caller releases the hold. */
static uint64_t take_stack(WakerTracker *tracker, uint32_t tid)
{
    uint64_t stack = map_get(&tracker->stacks, tid);

    map_remove(&tracker->stacks, tid);
    return stack;
}

static void hold_stack(WakerTracker *tracker, const Pending *pending)
{
    StackTree *tree = tracker->assembler->tree;
    uint32_t tid = pending->view.record.tid, unused = (uint32_t)take_stack(tracker, tid);

    if (unused)
        tree_release_stack(tree, unused);
    map_put(&tracker->stacks, tid,
            map_key(pending->sample.flags, tree_hold_stack(tree, pending->sample.stack)));
}

/* Returns the node for PARENT calling each frame of the stack NODE. */
static uint32_t append_stack(StackTree *tree, uint32_t parent, uint32_t node)
{
    if (!node)
        return parent;

    SegmentNode call = tree->segment.nodes.items[node - 1];
    return tree_call(tree, append_stack(tree, parent, call.parent), call.frame);
}

void waker_tracker_add(WakerTracker *tracker, const Pending *pending)
{
    const StreamSample *from = &pending->view.record.sample;
    StackTree *tree = tracker->assembler->tree;
    SegmentSample sample = pending->sample;
    char label[TASK_NAME_SIZE + sizeof WAKER_PREFIX WAKER_SUFFIX];

    if (from->flags & STREAM_SAMPLE_WAKER) {
        hold_stack(tracker, pending);
        return;
    }

    snprintf(label, sizeof label, WAKER_PREFIX "%.*s" WAKER_SUFFIX, TASK_NAME_SIZE,
             from->waker.name);
    sample.stack = tree_call(tree, sample.stack, tree_label_frame(tree, LABELS_OF_WAKERS, label));

    uint64_t waker = take_stack(tracker, from->waker.tid);
    if (waker) {
        sample.stack = append_stack(tree, sample.stack, tree_held_node(tree, (uint32_t)waker));
        sample.flags = sample.flags ?: (uint16_t)(waker >> 32);
        tree_release_stack(tree, (uint32_t)waker);
    }
    sample_store(tracker->assembler, &sample);
}
