/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/top/rolling-recording.h"

#include "client/sources/file.h"
#include "client/util/format.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/varlink/protocol.h"

#define DEFAULT_WINDOW_USEC (5 * USEC_PER_SEC)
#define PART_USEC_MIN (30 * USEC_PER_SEC)
#define TIMEOUT_SECONDS 20

static uint64_t part_usec(const RollingRecording *rolling)
{
    return MAX(rolling->window_usec, PART_USEC_MIN);
}

/* The recording has a duration, so that it ends by itself if we are killed or stopped. */
static int start_part(RollingRecording *rolling, Error *error)
{
    _cleanup_json_ json_object *parameters = json_copy(rolling->spec->parameters);

    json_set_integer(parameters, "durationUsec", 2 * part_usec(rolling) + rolling->interval_usec);
    json_set_boolean(parameters, "noCommandLines", true);
    json_set_boolean(parameters, "endsWithCaller", true);

    RecordingInfo info = {};
    int r = start_recording(&rolling->remote, rolling->spec, parameters, &info, error);
    if (r < 0)
        return r;

    info_done(&rolling->info);
    rolling->info = info;
    rolling->first_usec = MIN(rolling->first_usec, info.started_usec);
    rolling->part_start_nsec = monotonic_nsec();
    closep(&rolling->files[1]);
    rolling->files[1] = TAKE_FD(rolling->files[0]);
    return 0;
}

static void discard_part(RollingRecording *rolling)
{
    if (rolling->info.id)
        discard_recording(&rolling->remote, rolling->spec, TAKE_VALUE(rolling->info.id, 0));
}

int rolling_recording_start(const RecordSpec *spec, const Query *query, uint64_t window_usec,
                            uint64_t interval_usec, RollingRecording *ret, Error *error)
{
    *ret = (RollingRecording){ .window_usec = window_usec ?: DEFAULT_WINDOW_USEC,
                               .spec = spec,
                               .interval_usec = interval_usec,
                               .remote = remote_make(spec->socket),
                               .files = { -1, -1 },
                               .first_usec = UINT64_MAX };

    int r = query_prepare(query, &ret->selection, error);
    ret->remote.timeout_seconds = TIMEOUT_SECONDS;
    return r ?: start_part(ret, error);
}

void rolling_recording_done(RollingRecording *rolling)
{
    if (!rolling->spec)
        return;

    /* A failure can have left the connection in the middle of a reply. */
    remote_close(&rolling->remote);
    discard_part(rolling);
    remote_close(&rolling->remote);
    selection_done(&rolling->selection);
    info_done(&rolling->info);
    ARRAY_FOREACH(fd, rolling->files)
        closep(fd);
}

static int fetch_part(RollingRecording *rolling, bool stops, Error *error)
{
    _cleanup_(info_done) RecordingInfo stopped = {}, fetched = {};
    Remote *remote = &rolling->remote;
    ShortText id = format_id(rolling->info.id);

    int r = stops ? remote_call_id(remote, "Stop", id.text, &stopped, error) : 0;
    if (r < 0)
        return r;

    int fd = remote_fetch(remote, id.text, &fetched, error);
    if (fd < 0)
        return fd;

    closep(&rolling->files[0]);
    rolling->files[0] = fd;
    rolling->has_ended = !stops && fetched.state != RECORDING_RUNNING;
    return 0;
}

/* The last samples to have been stored are up to a second old. */
static int select_window(RollingRecording *rolling, Error *error)
{
    _cleanup_(recording_stream_freep) RecordingStream *stream = NULL;
    Selection *selection = &rolling->selection;

    selection_clear(selection);
    ARRAY_FOREACH(fd, rolling->files) {
        _cleanup_free_ char *path = must_asprintf("/proc/self/fd/%d", *fd);

        if (*fd >= 0)
            selection_add(selection, &file_source, path);
    }

    int r = recording_ref_open(selection->recordings.items, DETAIL_ALL, &stream, error);
    if (r < 0)
        return r;

    const Recording *newest = stream->recording;

    uint64_t end =
        newest->info.started_usec + MAX(newest->last_time, info_length_usec(&newest->info));
    selection->filter.since_usec = MAX(end - MIN(end, rolling->window_usec), rolling->first_usec);
    rolling->covered_usec = end - MIN(end, selection->filter.since_usec);
    return 0;
}

int rolling_recording_refresh(RollingRecording *rolling, Error *error)
{
    bool is_full = usec_since(rolling->part_start_nsec) >= part_usec(rolling);

    int r = fetch_part(rolling, is_full, error);
    if (r == 0 && is_full) {
        discard_part(rolling);
        rolling->has_ended = start_part(rolling, error) < 0;
    }
    return r ?: select_window(rolling, error);
}
