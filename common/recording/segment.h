/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A segment is a series of samples with the stack tree, frames and symbols that they need. It
 * refers to nothing in another segment, so writer and reader hold one at a time. Ids count from 1
 * within the segment, and 0 means none. */
#pragma once

#include <math.h>

#include "common/base/map.h"
#include "common/base/vector.h"

typedef struct SegmentSymbol {
    uint32_t binary;
    uint32_t name;  /* offset in `names` */
    uint64_t start; /* file offset; zero in the kernel */
    uint64_t size;
    uint32_t file; /* 1 more than the offset in `files`; zero for none */
} SegmentSymbol;

typedef struct SegmentFrame {
    uint32_t binary;
    uint32_t symbol;
    uint64_t offset; /* from the symbol's start; without a symbol, the file offset */
} SegmentFrame;

typedef struct SegmentNode {
    uint32_t parent; /* the caller; always a lower id */
    uint32_t frame;
} SegmentNode;

enum {
    SAMPLE_TRUNCATED = 1 << 0,
    SAMPLE_IDLE = 1 << 1, /* the CPU had no task */
    /* With either of the next two flags, the thread was off the CPU for as long as the sample's
     * weight, ending at the sample's time. */
    SAMPLE_BLOCKED = 1 << 2,
    SAMPLE_PREEMPTED = 1 << 3, /* the thread was runnable */
    SAMPLE_OFF_CPU = SAMPLE_BLOCKED | SAMPLE_PREEMPTED,
    SAMPLE_GUESSED = 1 << 4,   /* the stack is not truncated, but a caller in it is a guess */
    SAMPLE_EXACT = 1 << 5,     /* its weight is measured, and no estimate */
    SAMPLE_STACKLESS = 1 << 6, /* no stack was sampled, so it has only labels */
    SAMPLE_STORED_FLAGS = SAMPLE_TRUNCATED | SAMPLE_IDLE | SAMPLE_OFF_CPU | SAMPLE_GUESSED |
                          SAMPLE_EXACT | SAMPLE_STACKLESS,
    SAMPLE_SUM = 1 << 15, /* the sample stands for `count` samples, and has no time or CPU */
};

typedef struct SegmentSample {
    uint64_t time; /* microseconds since the recording started */
    uint64_t weight;
    uint32_t thread; /* zero if the sample is unattributed */
    uint32_t stack;  /* the leaf's node */
    union {
        uint32_t cpu, count;
    };
    uint16_t event;
    uint16_t flags;
} SegmentSample;

/* A taken branch, between two frames. */
typedef struct SegmentBranch {
    uint32_t from, to;
} SegmentBranch;

/* A branch stack: a short stretch of the path that a thread took, as a list of taken branches.
 * Between two branches the code ran straight through. */
typedef struct BranchStack {
    uint64_t time;
    uint64_t weight; /* in events if from hardware, in nanoseconds if emulated */
    uint32_t thread;
    uint32_t start;        /* the frame at which emulation began; zero if from hardware */
    uint32_t end;          /* the frame at which emulation stopped, or else the sampled frame */
    uint32_t instructions; /* how many were emulated */
    uint32_t first_branch, n_branches; /* in `branches`, the oldest first */
} BranchStack;

typedef struct Segment {
    VECTOR(SegmentSymbol) symbols;
    VECTOR(SegmentFrame) frames;
    VECTOR(SegmentNode) nodes;
    VECTOR(SegmentSample) samples;
    VECTOR(BranchStack) branch_stacks;
    VECTOR(SegmentBranch) branches;
    Buffer names, files;
} Segment;

/* The lengths of a segment's arrays at one point in time. */
typedef struct SegmentMark {
    size_t symbols, frames, nodes, samples, branch_stacks;
} SegmentMark;

/* Readers refuse a segment that exceeds these limits. */
#define SEGMENT_ITEMS_MAX (1U << 20)
#define SEGMENT_BRANCHES_MAX (1U << 22)
#define SEGMENT_NAME_BYTES_MAX (32 * MIB) /* for `names`, and again for `files` */

void segment_clear(Segment *segment);
void segment_free(Segment *segment);
void segment_copy(Segment *copy, const Segment *segment);
SegmentMark segment_mark(const Segment *segment);
uint32_t segment_add_symbol(Segment *segment, uint32_t binary, uint64_t start, uint64_t size,
                            const char *name);

/* Names the source file of a static function. An empty FILE means that there is none. */
void segment_set_symbol_file(Segment *segment, uint32_t symbol, const char *file);

/* Returns two standard errors of a sum of weights, which the true figure is within 19 times out of
 * 20. SQUARES is the sum of the squares of its weights that are estimates. A sum of few samples or
 * none may have missed some, so one more counts, of the typical size among all of the event. */
static inline uint64_t sampling_error(double squares, double all_squares, uint64_t all_weight)
{
    double typical = all_weight == 0 ? 0 : all_squares / (double)all_weight;

    return (uint64_t)MIN(2 * sqrt(squares + typical * typical), 0x1p63);
}

/* What has been copied from one segment to another, by the ids in the first. */
typedef struct SegmentCopies {
    Map symbols, frames, nodes;
} SegmentCopies;

void segment_copies_done(SegmentCopies *copies);

/* Adds the stack that ends in FROM's NODE to the segment TO, and returns its node there. */
uint32_t segment_copy_stack(Segment *to, const Segment *from, uint32_t node, SegmentCopies *copies);

/* Orders samples so that those that differ only in time, CPU and weight are adjacent. */
int segment_compare_samples(const void *left, const void *right);

/* Whether SAMPLE is the last of a run of adjacent samples that segment_compare_samples() finds
 * equal. */
bool segment_ends_run(const Segment *segment, const SegmentSample *sample);

static inline uint32_t sample_count(const SegmentSample *sample)
{
    return sample->flags & SAMPLE_SUM ? sample->count : 1;
}

static inline const char *segment_symbol_name(const Segment *segment, const SegmentSymbol *symbol)
{
    return (const char *)segment->names.items + symbol->name;
}

/* Returns the symbol's source file, or "" if it has none. */
static inline const char *segment_symbol_file(const Segment *segment, const SegmentSymbol *symbol)
{
    return symbol->file ? (const char *)segment->files.items + symbol->file - 1 : "";
}

/* Returns the frame's offset in its binary's file, or for a kernel frame from its symbol's
 * start. */
static inline uint64_t segment_frame_offset(const Segment *segment, const SegmentFrame *frame)
{
    return frame->offset + (frame->symbol ? segment->symbols.items[frame->symbol - 1].start : 0);
}
