/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/top/rolling-recording.h"

#include <sys/mman.h>

#include "client/sources/file.h"
#include "client/util/format.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/varlink/protocol.h"

#define DEFAULT_WINDOW_USEC (5 * USEC_PER_SEC)
#define PART_USEC_MIN (30 * USEC_PER_SEC)
#define TIMEOUT_SECONDS 20

static uint64_t part_usec(const Feed *feed)
{
    return MAX(feed->window_usec, PART_USEC_MIN);
}

/* The recording has a duration, so that it ends by itself if we are killed or stopped. */
static int start_part(Feed *feed, Error *error)
{
    _cleanup_json_ json_object *parameters = json_copy(feed->spec->parameters);

    json_set_integer(parameters, "durationUsec", 2 * part_usec(feed) + feed->interval_usec);
    json_set_boolean(parameters, "noCommandLines", true);
    json_set_boolean(parameters, "endsWithCaller", true);

    RecordingInfo info = {};
    int r = start_recording(&feed->remote, feed->spec, parameters, &info, error);
    if (r < 0)
        return r;

    info_done(&feed->info);
    feed->info = info;
    feed->first_usec = MIN(feed->first_usec, info.started_usec);
    feed->part_start_nsec = monotonic_nsec();
    closep(&feed->files[1]);
    feed->files[1] = TAKE_FD(feed->files[0]);
    return 0;
}

static void discard_part(Feed *feed)
{
    if (feed->info.id)
        discard_recording(&feed->remote, feed->spec, TAKE_VALUE(feed->info.id, 0));
}

int feed_start(const RecordSpec *spec, const Query *query, uint64_t window_usec,
               uint64_t interval_usec, Feed *ret, Error *error)
{
    *ret = (Feed){ .window_usec = window_usec ?: DEFAULT_WINDOW_USEC,
                   .spec = spec,
                   .interval_usec = interval_usec,
                   .remote = remote_make(spec->socket),
                   .files = { -1, -1 },
                   .first_usec = UINT64_MAX };

    int r = query_prepare(query, &ret->selection, error);
    ret->remote.timeout_seconds = TIMEOUT_SECONDS;
    return r ?: start_part(ret, error);
}

void feed_done(Feed *feed)
{
    if (!feed->spec)
        return;

    /* A failure can have left the connection in the middle of a reply. */
    remote_close(&feed->remote);
    discard_part(feed);
    remote_close(&feed->remote);
    selection_done(&feed->selection);
    info_done(&feed->info);
    ARRAY_FOREACH(fd, feed->files)
        closep(fd);
}

static int fetch_part(Feed *feed, bool stops, Error *error)
{
    _cleanup_(info_done) RecordingInfo stopped = {}, fetched = {};
    _cleanup_close_ int fd = memfd_create("recording", MFD_CLOEXEC);
    Remote *remote = &feed->remote;
    ShortText id = format_id(feed->info.id);

    if (fd < 0)
        return error_set_errno(error, "cannot hold a recording: %m");

    int r = (stops ? remote_call_id(remote, "Stop", id.text, &stopped, error) : 0)
                ?: remote_fetch(remote, id.text, fd, &fetched, error);
    if (r < 0)
        return r;

    closep(&feed->files[0]);
    feed->files[0] = TAKE_FD(fd);
    feed->has_ended = !stops && fetched.state != RECORDING_RUNNING;
    return 0;
}

/* The last samples to have been stored are up to a second old. */
static int select_window(Feed *feed, Error *error)
{
    _cleanup_(recording_stream_freep) RecordingStream *stream = NULL;
    Selection *selection = &feed->selection;

    selection_clear(selection);
    ARRAY_FOREACH(fd, feed->files) {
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
    selection->filter.since_usec = MAX(end - MIN(end, feed->window_usec), feed->first_usec);
    feed->covered_usec = end - MIN(end, selection->filter.since_usec);
    return 0;
}

int feed_refresh(Feed *feed, Error *error)
{
    bool is_full = usec_since(feed->part_start_nsec) >= part_usec(feed);

    int r = fetch_part(feed, is_full, error);
    if (r == 0 && is_full) {
        discard_part(feed);
        feed->has_ended = start_part(feed, error) < 0;
    }
    return r ?: select_window(feed, error);
}
