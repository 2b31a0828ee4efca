/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/summary.h"
#include "client/formats/exporter.h"
#include "client/formats/html/page.h"

int export_html(const ExportSpec *spec, Profile *profile, Output *output, Error *error)
{
    int r = page_write(profile, spec->with_sources ? &spec->sources : NULL, output->stream, error);
    if (r == 0) {
        diagnose_missing_lines(profile);
        diagnose_export(profile);
    }
    return r;
}
