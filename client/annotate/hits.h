/* Where in one function its samples are. */
#pragma once

#include "client/analysis/amount.h"
#include "client/analysis/profile.h"
#include "client/feedback/counts.h"

/* Offsets are in the binary's file. */
typedef struct Hit {
    uint64_t offset; /* of an instruction; for a call, of its last byte */
    uint64_t self, calls;
    uint64_t samples; /* behind both */
} Hit;

/* A function can have several bodies: a constructor's variants, or Rust's instances. */
typedef struct Body {
    uint64_t start, size;
} Body;

typedef struct Hits {
    uint32_t function;
    Amount all; /* of the profile */
    Amounts amounts;
    VECTOR(Hit) hits;    /* ascending */
    VECTOR(Body) bodies; /* likewise */
    Counts paths; /* from branch stacks: the branches taken, and the ranges that ran up to one */

    /* Private. */
    Map by_offset, body_by_start;
} Hits;

/* Reads the profile twice. */
int hits_read(Profile *profile, const char *pattern, Hits *ret, Error *error);
void hits_done(Hits *hits);

/* How often the instruction at OFFSET was seen to run, and how often it then branched. */
void hits_count_branch(const Hits *hits, uint64_t offset, uint64_t *ret_runs, uint64_t *ret_taken);
