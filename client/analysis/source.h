/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where recordings come from. client/sources implements this for files, profd and a fleet. */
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
    bool is_listed;  /* a filter found it, and the user did not name it */
    bool is_pinned;  /* known only if it is listed */
    bool is_deleted; /* since it was listed */
} RecordingRef;

/* An open recording. */
typedef struct RecordingStream RecordingStream;

struct RecordingStream {
    Recording *recording;

    /* Replaces SEGMENT with the next one and returns 1, or returns 0 at the end. */
    int (*next_segment)(RecordingStream *stream, Segment *segment, Error *error);
    /* Writes out the recording's file. NULL if it has none. */
    int (*copy)(RecordingStream *stream, FILE *out);
    void (*free)(RecordingStream *stream);
};

/* How often one branch was taken or one range ran. An end that is in another binary has no offset.
 */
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

    /* Optional: without it, the recording is opened. */
    int (*describe)(Source *source, const RecordingRef *ref, RecordingInfo *ret, Error *error);
    /* The samples have at least this DETAIL. */
    int (*open)(Source *source, const RecordingRef *ref, Detail detail, RecordingStream **ret,
                Error *error);
    /* If it holds sums: visits those of the branch stacks of all its recordings, in one binary. */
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

/* Puts the recording's name ahead of ERROR's message. Returns CODE, but never as a usage error. */
int recording_ref_blame(const RecordingRef *ref, int code, Error *error);
