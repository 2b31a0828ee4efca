/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A selection of recordings, read as one profile.
 *
 * Samples pass through a segment at a time, so memory grows with the answer and not with the
 * recordings.
 *
 *     while (profile_next_recording(profile))
 *         while (profile_next_segment(profile))
 *             ...
 *     return profile_result(profile, error);
 */
#pragma once

#include "client/analysis/selection.h"
#include "client/util/diagnostics.h"

typedef struct Profile {
    RecordingInfo info; /* of those read so far, merged */
    VECTOR(uint64_t) ids;
    uint64_t n_recordings; /* more than the ids, if those are of sums */

    Detail detail;             /* that the view uses; it starts with all */
    bool wants_branch_stacks;  /* so recordings that have them merge, whatever their events */
    bool wants_all_events;     /* or else only the samples of the selection's event are read */
    bool takes_several_events; /* the selection may name several, or "all" */
    bool ignores_filter, needs_origins;
    bool reads_wall_time; /* with no event named, one recorded with --off-cpu reads as wall time */
    bool shows_inlined;   /* inlined calls get frames and nodes, and each frame a line */

    Names names;
    EventKind kind;           /* of the first event that is read */
    Diagnostics *diagnostics; /* where notes about the reading go; may be NULL */

    Interner events; /* the names of those that are read. A sample's event is its number here. */
    uint64_t n_filtered_out, kept_nsec; /* the second is known only for one event, a clock */

    Recording *recording; /* the current one, or at the end the last */
    Segment segment;

    Selection *selection;

    /* Private. */
    RecordingStream *stream;
    size_t next_recording;
    uint32_t number_of_event[LIMIT_EVENTS + 1]; /* by id in the current recording; zero if unread */
    bool *passes_thread;
    Window window;
    Buffer function_matches; /* the filter's on each function, once it has been asked */
    bool has_told_of_events, has_told_of_origins;
    size_t n_events;              /* that are read of each */
    const RecordingRef *counting; /* one that was left out as it has only counts */
    int failure;
    Error error;
    Interner uuids;
    IdVector object_of_binary; /* in the current recording */

    /* In the current segment; zero until they are asked for. */
    VECTOR(Frame) place_of_frame;
    IdVector function_of_symbol;
} Profile;

void profile_init(Profile *profile, Selection *selection, Diagnostics *diagnostics);
void profile_done(Profile *profile);

/* Both return whether there was another. A failure ends both loops. A recording that the selection
 * names twice is read once, and one that is deleted after a filter found it is skipped. */
bool profile_next_recording(Profile *profile);
bool profile_next_segment(Profile *profile);
int profile_result(const Profile *profile, Error *error);

/* For another reading, or one of another selection. Objects and functions keep their numbers. */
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

/* BINARY is an id in the current recording. */
uint32_t profile_binary_object(const Profile *profile, uint32_t binary);

/* FRAME is an id in the current segment. */
uint32_t profile_frame_object(const Profile *profile, uint32_t frame);
uint64_t profile_frame_offset(const Profile *profile, uint32_t frame);
uint32_t profile_frame_function(Profile *profile, uint32_t frame);

/* As names_places_at(). For a profile that does not show inlined calls by itself. */
const Frame *profile_frame_places(Profile *profile, uint32_t frame, size_t *ret_n);

/* For one that does. */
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

/* Private: for each new segment. */
void profile_begin_frames(Profile *profile);
void profile_filter_segment(Profile *profile);
