/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/source.h"

int recording_ref_open(const RecordingRef *ref, Detail detail, RecordingStream **ret, Error *error)
{
    return ref->source->open(ref->source, ref, detail, ret, error);
}

int recording_ref_describe(const RecordingRef *ref, RecordingInfo *ret, Error *error)
{
    _cleanup_(recording_stream_freep) RecordingStream *stream = NULL;

    if (ref->source->describe)
        return ref->source->describe(ref->source, ref, ret, error);

    int r = recording_ref_open(ref, 0, &stream, error);
    if (r < 0)
        return r;

    info_copy(ret, &stream->recording->info);
    return 0;
}

int recording_ref_prefix_error(const RecordingRef *ref, int code, Error *error)
{
    return error_set(error, code == -EINVAL ? -EIO : code, "%s%s: %s",
                     ref->source->is_file ? "" : "recording ", ref->name, error->message);
}
