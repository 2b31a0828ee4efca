#include "client/formats/formats.h"
#include "client/formats/html/page.h"
#include "client/ui/views/parts.h"
#include "client/util/format.h"

int export_html(const Options *options, Selection *selection, Output *output, Error *error)
{
    _cleanup_(profile_done) Profile profile = {};

    profile_init(&profile, selection);
    int r = page_write(&profile, output->stream, error);
    if (r == 0) {
        warn_about_missing_lines(&profile);
        warn_about_quality(&profile.info);
    }
    return r;
}
