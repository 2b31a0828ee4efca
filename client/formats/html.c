/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/summary.h"
#include "client/formats/exporter.h"
#include "client/formats/html/page.h"
#include "client/util/format.h"
#include "client/util/quality.h"

int export_html(const ExportSpec *spec, Profile *profile, Output *output, Error *error)
{
    int r = page_write(profile, output->stream, error);
    if (r == 0) {
        diagnose_missing_lines(profile);
        diagnose_quality(&profile->info, profile->diagnostics);
    }
    return r;
}
