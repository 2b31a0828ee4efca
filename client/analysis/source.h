/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The interface to where recordings come from. client/sources implements it for files, for profd
 * and for a fleet (a ClickHouse database of many hosts' recordings). An open recording is read one
 * segment, or batch of samples, at a time. */
#pragma once

#include <stdio.h>

#include "client/analysis/detail.h"
#include "common/base/error.h"
#include "common/recording/recording.h"
#include "common/recording/segment.h"

typedef struct Source Source;

/* Names one recording of a source. */
typedef struct RecordingRef {
    Source *source;
    char *name;      /* a path, an id or "last"; for a fleet, a title */
    size_t index;    /* for the source's own use */
    bool is_listed;  /* it was found by listing recordings, not named by the user */
    bool is_pinned;  /* valid only with `is_listed` */
    bool is_deleted; /* it has been deleted since it was listed */
} RecordingRef;

/* An open recording. */
typedef struct RecordingStream RecordingStream;

struct RecordingStream {
    Recording *recording;

    /* Replaces SEGMENT with the next one and returns 1, or returns 0 at the end. */
    int (*next_segment)(RecordingStream *stream, Segment *segment, Error *error);
    /* Copies the recording's file to OUT. This member is NULL if there is no file. */
    int (*copy)(RecordingStream *stream, FILE *out);
    void (*free)(RecordingStream *stream);
};

/* How often one branch was taken, or one range of instructions between two branches ran. `has_from`
 * or `has_to` is false for an end that is in another binary. */
typedef struct BranchSum {
    unsigned kind; /* a FlowKind, unless a later release wrote it */
    bool has_from, has_to;
    uint64_t from, to; /* file offsets */
    uint64_t weight, hits;
} BranchSum;

typedef void BranchSumVisitor(const BranchSum *sum, void *userdata);

/* `describe` and `open` return -ENOENT for a recording that does not exist, and each message names
 * the recording. */
struct Source {
    bool is_file;    /* its recordings' names are paths */
    bool holds_sums; /* each of its recordings is a sum of several, without DETAIL_INSTANCE */

    /* Reads only the metadata. If this member is NULL, the recording is opened instead. */
    int (*describe)(Source *source, const RecordingRef *ref, RecordingInfo *ret, Error *error);
    /* Opens a recording. Its samples have at least the requested DETAIL. */
    int (*open)(Source *source, const RecordingRef *ref, Detail detail, RecordingStream **ret,
                Error *error);
    /* Only with `holds_sums`: visits the summed branch stacks of all the source's recordings, for
     * the binary with this IDENTITY, or with this PATH if IDENTITY is empty. */
    int (*visit_branch_sums)(Source *source, const char *identity, const char *path,
                             BranchSumVisitor *visit, void *userdata, Error *error);
    void (*free)(Source *source);
};

static inline void recording_stream_free(RecordingStream *stream)
{
    stream->free(stream);
}
DEFINE_CLEANUP(RecordingStream *, recording_stream_free)

int recording_ref_open(const RecordingRef *ref, Detail detail, RecordingStream **ret, Error *error);
int recording_ref_describe(const RecordingRef *ref, RecordingInfo *ret, Error *error);

/* Prefixes ERROR's message with the recording's name. Returns CODE, except that -EINVAL, which
 * would mean wrong usage, becomes -EIO. */
int recording_ref_prefix_error(const RecordingRef *ref, int code, Error *error);
