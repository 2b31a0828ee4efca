/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/sources/file.h"

#include "common/base/alloc.h"
#include "common/base/credentials.h"
#include "common/base/io.h"
#include "common/recording/reader.h"

typedef struct FileStream {
    RecordingStream base;
    RecordingReader *reader;
} FileStream;

static int next_segment(RecordingStream *stream, Segment *segment, Error *error)
{
    return reader_next_segment(((FileStream *)stream)->reader, segment, error);
}

static int copy_file(RecordingStream *stream, FILE *out)
{
    return reader_copy(((FileStream *)stream)->reader, out);
}

static void free_stream(RecordingStream *stream)
{
    reader_free(((FileStream *)stream)->reader);
    free(stream);
}

int file_stream_open(int fd, const RecordingRef *ref, Detail detail, RecordingStream **ret,
                     Error *error)
{
    _cleanup_(reader_freep) RecordingReader *reader = NULL;

    int r = reader_open(fd, &reader, error);
    if (r == 0 && (detail & DETAIL_ARGUMENTS))
        r = reader_load_process_details(reader, error);
    if (r < 0)
        return recording_ref_prefix_error(ref, r, error);

    FileStream *stream = NEW(FileStream);
    stream->base = (RecordingStream){ &reader->recording, next_segment, copy_file, free_stream };
    stream->reader = TAKE_PTR(reader);
    *ret = &stream->base;
    return 0;
}

static int open_path(const char *path, Error *error)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

    if (fd >= 0)
        return fd;

    /* It may be a fleet's URL in the wrong place. */
    int r = negative_errno();
    _cleanup_free_ char *name = mask_credentials(path);
    if (r == -ENOENT && !strchr(name, '/'))
        return error_set(
            error, r, "'%s' not found: a recording is an id, 'last' or the path of a file", name);
    return error_set(error, r, "cannot open %s: %m", name);
}

static int open_recording(Source *source, const RecordingRef *ref, Detail detail,
                          RecordingStream **ret, Error *error)
{
    _cleanup_close_ int fd = open_path(ref->name, error);

    return fd < 0 ? fd : file_stream_open(fd, ref, detail, ret, error);
}

Source file_source = { .is_file = true, .open = open_recording };
