/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/sources/daemon.h"

#include "client/sources/file.h"
#include "client/util/format.h"
#include "common/base/alloc.h"
#include "common/base/io.h"

typedef struct DaemonSource {
    Source base;
    Remote remote;
} DaemonSource;

Remote *daemon_source_remote(Source *source)
{
    return &((DaemonSource *)source)->remote;
}

static int describe_recording(Source *source, const RecordingRef *ref, RecordingInfo *ret,
                              Error *error)
{
    int r = remote_call_id(daemon_source_remote(source), "Show", ref->name, ret, error);

    return r == PROTOCOL_NOT_FOUND ? -ENOENT : r;
}

static int open_recording(Source *source, const RecordingRef *ref, Detail detail,
                          RecordingStream **ret, Error *error)
{
    _cleanup_(info_done) RecordingInfo known = {};
    _cleanup_close_ int fd = remote_fetch(daemon_source_remote(source), ref->name, &known, error);
    if (fd < 0)
        return fd == PROTOCOL_NOT_FOUND ? -ENOENT : fd;

    int r = file_stream_open(fd, ref, detail, ret, error);
    if (r < 0)
        return r;

    /* profd can learn these after the file is closed. */
    RecordingInfo *info = &(*ret)->recording->info;
    if (known.state != RECORDING_RUNNING) {
        info->state = known.state;
        info->exit_status = known.exit_status;
        info->ended_usec = known.ended_usec;
        memcpy(info->limit, known.limit, sizeof known.limit);
    }
    return 0;
}

static void free_source(Source *source)
{
    remote_close(daemon_source_remote(source));
    free(source);
}

Source *daemon_source_new(const char *socket)
{
    DaemonSource *source = NEW(DaemonSource);

    source->base =
        (Source){ .describe = describe_recording, .open = open_recording, .free = free_source };
    source->remote = remote_make(socket);
    return &source->base;
}

void select_stored_recording(const char *socket, uint64_t id, Selection *ret)
{
    *ret = (Selection){ .server = daemon_source_new(socket) };
    selection_add(ret, ret->server, format_id(id).text);
}
