/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/branch-counts.h"

/* Leaves room to add up a whole program. */
#define COUNT_MAX 0x1p44

void spans_merge(Spans *spans, Span span)
{
    uint64_t from = span.from, to = span.to;
    uint64_t key = from << 32 ^ from >> 32 ^ to, id;

    while ((id = map_get(&spans->by_hash, key)) &&
           (spans->items[id - 1].from != from || spans->items[id - 1].to != to))
        key++;
    if (!id) {
        VECTOR_PUSH(spans, { from, to, 0, 0 });
        map_put(&spans->by_hash, key, id = spans->n);
    }
    spans->items[id - 1].count += span.count;
    spans->items[id - 1].hits += span.hits;
}

static int compare_spans(const void *left, const void *right)
{
    const Span *a = left, *b = right;

    return COMPARE(a->from, b->from) ?: COMPARE(a->to, b->to);
}

static void finish_spans(Spans *spans, double scale)
{
    map_free(&spans->by_hash);
    VECTOR_FOREACH(span, spans)
        span->count = (uint64_t)MIN((double)span->count * scale + 0.5, COUNT_MAX) ?: 1;
    VECTOR_SORT(spans, compare_spans);
}

int compare_address_counts(const void *left, const void *right)
{
    return COMPARE(((const AddressCount *)left)->address, ((const AddressCount *)right)->address);
}

void counts_finish(Counts *counts, double sample_scale, double branch_stack_scale)
{
    uint64_t level = 0;

    finish_spans(&counts->samples, sample_scale);
    finish_spans(&counts->ranges, branch_stack_scale);
    finish_spans(&counts->branches, branch_stack_scale);

    /* Of several steps at one address, the last has the sum of them all. */
    VECTOR_FOREACH(range, &counts->ranges) {
        VECTOR_PUSH(&counts->steps, { range->from, range->count });
        VECTOR_PUSH(&counts->steps, { range->to + 1, -range->count });
    }
    VECTOR_SORT(&counts->steps, compare_address_counts);
    VECTOR_FOREACH(step, &counts->steps)
        step->count = level += step->count;
}

void spans_done(Spans *spans)
{
    free(spans->items);
    map_free(&spans->by_hash);
}

void counts_done(Counts *counts)
{
    spans_done(&counts->samples);
    spans_done(&counts->ranges);
    spans_done(&counts->branches);
    vector_free(&counts->steps);
}

uint64_t counts_at(const Counts *counts, uint64_t address)
{
    size_t after = VECTOR_UPPER_BOUND(&counts->steps, address, address);

    return after > 0 ? counts->steps.items[after - 1].count : 0;
}
