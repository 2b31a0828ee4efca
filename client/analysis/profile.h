/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a selection (some recordings and a filter for their samples; see selection.h) as one
 * profile.
 *
 * A segment is a batch of a recording's samples, with the stacks, frames and symbols that they use.
 * Only one is held at a time, so memory grows with the result and not with the recordings. The ids
 * of frames are local to a segment, and those of binaries and threads to a recording. The numbers
 * of objects and functions (see names.h) hold for the whole profile.
 *
 *     while (profile_next_recording(profile))
 *         while (profile_next_segment(profile))
 *             ...
 *     return profile_result(profile, error);
 */
#pragma once

#include "client/analysis/cost.h"
#include "client/analysis/selection.h"
#include "client/util/diagnostics.h"

typedef struct Profile {
    RecordingInfo info; /* the merged metadata of the recordings read so far */
    VECTOR(uint64_t) ids;
    uint64_t n_recordings; /* more than `ids.n` if a fleet has summed recordings */

    Detail detail;            /* what the view needs of each sample; DETAIL_ALL at first */
    bool wants_branch_stacks; /* recordings with branch stacks merge even if their events differ */
    bool wants_all_events;    /* if the selection names no event, read all and not only the first */
    bool lists_every_event;   /* all events are or will be read, even those that repeat a weight */
    bool takes_several_events; /* the selection may name several events, or "all" */
    bool ignores_filter, needs_origins;

    /* With no event named, read what a user expects of the recording: its heap or its system calls,
     * or else wall time if it has off-CPU time. */
    bool reads_wall_time;
    bool needs_cpu_time;        /* do not read a traced event, even if the selection names one */
    const char *default_events; /* what to read if the selection names no event; may be NULL */
    bool shows_inlined;         /* inlined calls get frames and nodes, and each frame a line */
    FrameChoice frames;         /* applies after the filter */

    Names names;
    EventKind kind;           /* of the first event that is read */
    Diagnostics *diagnostics; /* where notes about the reading go; may be NULL */

    Interner events; /* the names of the events that are read; a sample's event is an id here */
    uint64_t n_filtered_out;
    Cost kept; /* of the samples that have passed the filter; of use only for a single event */

    Recording *recording; /* the current recording, or at the end the last one */
    Segment segment;

    Selection *selection;

    /* Private. */
    RecordingStream *stream;
    size_t next_recording;
    uint32_t number_of_event[LIMIT_EVENTS + 1]; /* by the recording's event id; zero if unread */
    bool *passes_thread;
    Window window;
    Buffer function_matches; /* by function: the cached result of the function filter */
    bool has_told_of_events, has_told_of_origins;
    size_t n_events;              /* how many events are read from each recording */
    const RecordingRef *counting; /* a recording that was skipped because it has only counts */
    int failure;
    Error error;
    Interner uuids;
    IdVector object_of_binary; /* in the current recording */

    /* Caches for the current segment. Each entry is zero until it is needed. */
    VECTOR(Frame) place_of_frame;
    IdVector function_of_symbol;
} Profile;

void profile_init(Profile *profile, Selection *selection, Diagnostics *diagnostics);
void profile_done(Profile *profile);

/* These advance to the next recording or segment, and return false at the end. A failure ends both
 * loops, and profile_result() returns it. A recording that the selection names twice is read once,
 * and one that has been deleted since it was listed is skipped. */
bool profile_next_recording(Profile *profile);
bool profile_next_segment(Profile *profile);
int profile_result(const Profile *profile, Error *error);

/* These restart the reading, with the same selection or with another. Objects and functions keep
 * their numbers. */
void profile_rewind(Profile *profile);
void profile_switch(Profile *profile, Selection *selection);

static inline const EventTraits *profile_traits(const Profile *profile)
{
    return event_traits(profile->kind);
}

static inline bool profile_is_in_time(const Profile *profile)
{
    return profile_traits(profile)->unit == UNIT_NANOSECONDS;
}

/* EVENT is an id in `events`. This and the next need a current recording. */
EventKind profile_event_kind(const Profile *profile, uint32_t event);

/* Returns the CPU time that a sample stands for, whatever its event counts. */
uint64_t profile_sample_usec(const Profile *profile, const SegmentSample *sample);

/* BINARY is an id in the current recording. */
uint32_t profile_binary_object(const Profile *profile, uint32_t binary);

/* FRAME is an id in the current segment. */
uint32_t profile_frame_object(const Profile *profile, uint32_t frame);
uint64_t profile_frame_offset(const Profile *profile, uint32_t frame);
uint32_t profile_frame_function(Profile *profile, uint32_t frame);

bool profile_frame_is_script(const Profile *profile, uint32_t frame);
bool profile_frame_is_label(const Profile *profile, uint32_t frame);

/* Returns the frame's function and the calls inlined at it, like names_places_at(). Use this when
 * `shows_inlined` is false. */
const Frame *profile_frame_places(Profile *profile, uint32_t frame, size_t *ret_n);

/* Returns the frame's function, file and line. Use this when `shows_inlined` is true, so that each
 * inlined call is a frame of its own. */
static inline Frame profile_frame_place(const Profile *profile, uint32_t frame)
{
    return profile->place_of_frame.items[frame - 1];
}

static inline const ProfileObject *profile_object(const Profile *profile, uint32_t object)
{
    return names_object(&profile->names, object);
}

/* THREAD is an id in the current recording. */
static inline bool profile_passes_thread(const Profile *profile, size_t thread)
{
    return profile->passes_thread[thread];
}

/* Private: profile_next_segment() calls these for each new segment. */
void profile_begin_frames(Profile *profile);
void profile_filter_segment(Profile *profile);
void profile_choose_frames(Profile *profile);
void profile_fold_kernel(Profile *profile);
