/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Execution counts of one program's instructions and branches, from which every compiler's profile
 * is made.
 *
 * A range is a run of instructions between two taken branches. A span is a pair of addresses with a
 * count: a range, a taken branch or a sampled address. */
#pragma once

#include "common/base/map.h"
#include "common/base/vector.h"

/* A call returns to at most this far behind its first byte. */
#define CALL_BYTES_MAX 7

/* Addresses are link-time virtual addresses. */
typedef struct AddressCount {
    uint64_t address, count;
} AddressCount;

typedef VECTOR(AddressCount) AddressCounts;

/* For a taken branch, an end that is in another binary is zero. A range includes the instruction at
 * `to`. */
typedef struct Span {
    uint64_t from, to, count;
    uint64_t hits; /* how many weights were added up in `count` */
} Span;

typedef struct Spans {
    Span *items; /* sorted by address after counts_finish() */
    size_t n, capacity;
    Map by_hash;
} Spans;

/* A zeroed Counts is empty. */
typedef struct Counts {
    Spans samples; /* `from` and `to` are the same */
    Spans ranges, branches;

    /* Private. */
    AddressCounts steps; /* each entry is the execution count from its address on */
} Counts;

void spans_merge(Spans *spans, Span span);
void spans_done(Spans *spans);

static inline void spans_add(Spans *spans, uint64_t from, uint64_t to, uint64_t weight)
{
    spans_merge(spans, (Span){ from, to, weight, 1 });
}

/* Scales the counts of the samples by SAMPLE_SCALE and the others by BRANCH_STACK_SCALE, and sorts
 * the spans. No count is rounded to zero. */
void counts_finish(Counts *counts, double sample_scale, double branch_stack_scale);
void counts_done(Counts *counts);

static inline bool counts_have_branches(const Counts *counts)
{
    return counts->ranges.n > 0;
}

/* Returns the ranges, or the samples if there are no ranges. */
static inline const Spans *counts_hits(const Counts *counts)
{
    return counts_have_branches(counts) ? &counts->ranges : &counts->samples;
}

/* Returns how often the instruction at ADDRESS ran: the sum of the ranges that contain it. */
uint64_t counts_at(const Counts *counts, uint64_t address);

int compare_address_counts(const void *left, const void *right);
