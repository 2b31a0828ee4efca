/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/views/view.h"

#include "client/analysis/summary.h"
#include "client/util/quality.h"
#include "common/base/alloc.h"

static bool has_script_frames(const Names *names)
{
    VECTOR_FOREACH(object, &names->objects)
        if (frame_traits(object->kind)->is_script)
            return true;
    return false;
}

int view_run(const View *view, const ViewSpec *spec, Selection *selection, FILE *out,
             Diagnostics *diagnostics, Error *error)
{
    _cleanup_(profile_done) Profile profile = {};
    _cleanup_free_ void *data = must_calloc(1, view->data_size);

    profile_init(&profile, selection, diagnostics);
    int r = view->read(spec, &profile, data, error);
    if (r >= 0) {
        (spec->as_json ? view->print_json : view->print_text)(spec, &profile, data, out);
        diagnose_missing_lines(&profile);
        if (profile.frames == FRAMES_SCRIPT && !has_script_frames(&profile.names))
            diagnose_info(diagnostics, "there are no script frames, so all frames are shown");
        diagnose_quality(&profile.info, diagnostics);
    }
    if (view->done)
        view->done(data);
    return r;
}
