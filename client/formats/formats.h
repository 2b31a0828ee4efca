#pragma once

#include "client/analysis/selection.h"

/* Writes a selection in one format, and leaves OUTPUT for the caller to commit. */
typedef int Exporter(const Options *options, Selection *selection, Output *output, Error *error);

Exporter export_folded, export_profd, export_perf, export_gcc, export_llvm, export_bolt,
    export_html, export_pprof, export_sqlite;
