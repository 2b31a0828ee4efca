/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/record.h"

#include "client/control/foreground.h"
#include "client/formats/export.h"
#include "client/sources/daemon.h"
#include "client/util/format.h"
#include "client/util/quality.h"

#include "common/base/log.h"

static int save(const RecordSpec *spec, uint64_t id, Error *error)
{
    _cleanup_(selection_done) Selection selection = {};
    _cleanup_(info_done) RecordingInfo deleted = {};
    ExportSpec export = { spec->output, .acts_as_perf = spec->output_kind == OUTPUT_PERF_DATA };

    select_stored_recording(spec->socket, id, &selection);
    int r = export_run(export_format_find(export.acts_as_perf ? "perf" : "profd"), &export,
                       &selection, NULL, error);
    if (r == 0 && export.acts_as_perf)
        remote_call_id(daemon_source_remote(selection.server), "Delete", format_id(id).text,
                       &deleted, error);
    return r;
}

/* Only the recording's file has the programs' names. */
static void warn_about_unfollowed_programs(const RecordSpec *spec, const RecordingInfo *info)
{
    _cleanup_(diagnostics_flush) Diagnostics diagnostics = {};
    _cleanup_(selection_done) Selection selection = {};
    _cleanup_(recording_stream_freep) RecordingStream *stream = NULL;
    Error error;

    select_stored_recording(spec->socket, info->id, &selection);
    if (recording_ref_open(selection.recordings.items, 0, &stream, &error) < 0)
        log_warning("profd could not follow every program: %s", error.message);
    else
        diagnose_unfollowed_programs(stream->recording, &diagnostics);
}

static int summarize_and_save(Foreground *foreground, const RecordingInfo *info, Error *error)
{
    const RecordSpec *spec = foreground->spec;

    if (spec->prints_json)
        write_json_line(info_to_json(info), stderr);
    else if (spec->is_quiet)
        warn_about_quality(info);
    else
        log_summary(info);
    if (info->totals.unfollowed_programs > 0 && !spec->prints_json)
        warn_about_unfollowed_programs(spec, info);
    return spec->output ? save(spec, info->id, error) : 0;
}

int record_run(const RecordSpec *spec, int *ret_wait_status, Error *error)
{
    Foreground foreground = { .spec = spec, .on_end = summarize_and_save };

    *ret_wait_status = 0;
    if (spec->output && streq(spec->output, "-"))
        return error_set(error, -EINVAL, "standard output is the command's; give -o a file");
    if (spec->output && spec->output_kind == OUTPUT_PERF_DATA &&
        output_is_written_in_place(spec->output))
        return error_set(error, -EINVAL, "a perf.data goes to a regular file, and %s is none",
                         spec->output);

    int status = foreground_run(&foreground, error);
    *ret_wait_status = foreground.wait_status;
    return status;
}
