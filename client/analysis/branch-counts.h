/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How often each part of one program ran. Every compiler's profile is made from this. */
#pragma once

#include "common/base/map.h"
#include "common/base/vector.h"

/* Addresses are the linker's. */
typedef struct AddressCount {
    uint64_t address, count;
} AddressCount;

typedef VECTOR(AddressCount) AddressCounts;

/* A taken branch, with zero for an end in another binary. Or a range that ran straight through, up
 * to and including the instruction at `to`. */
typedef struct Span {
    uint64_t from, to, count;
    uint64_t hits; /* how many weights were added up */
} Span;

typedef struct Spans {
    Span *items; /* ascending, once finished */
    size_t n, capacity;
    Map by_hash;
} Spans;

/* A zeroed one is empty. */
typedef struct Counts {
    Spans samples; /* `from` and `to` are the same */
    Spans ranges, branches;

    /* Private. */
    AddressCounts steps; /* from each address on, how often the ranges ran */
} Counts;

void spans_merge(Spans *spans, Span span);
void spans_done(Spans *spans);

static inline void spans_add(Spans *spans, uint64_t from, uint64_t to, uint64_t weight)
{
    spans_merge(spans, (Span){ from, to, weight, 1 });
}

/* Multiplies the weights, and sorts. No count is then zero. */
void counts_finish(Counts *counts, double sample_scale, double branch_stack_scale);
void counts_done(Counts *counts);

static inline bool counts_have_branches(const Counts *counts)
{
    return counts->ranges.n > 0;
}

/* The ranges, or without any the samples. */
static inline const Spans *counts_hits(const Counts *counts)
{
    return counts_have_branches(counts) ? &counts->ranges : &counts->samples;
}

/* By the ranges. */
uint64_t counts_at(const Counts *counts, uint64_t address);

int compare_address_counts(const void *left, const void *right);
