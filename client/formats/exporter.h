/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The interface that each export format implements. export.c has the table of formats. */
#pragma once

#include "client/analysis/profile.h"
#include "client/debuginfo/source-files.h"
#include "client/util/output.h"

/* A member that was not asked for is zero or NULL. */
typedef struct ExportSpec {
    const char *output;   /* NULL or "-" for standard output */
    Words binaries;       /* the programs that a compiler's profile is for */
    uint64_t gcc_version; /* zero for the version of $CC or gcc */
    const char *kallsyms; /* where a perf export also writes the kernel's names */
    bool with_sources;    /* a page has source lines, which are looked for in `sources` too */
    SourcePaths sources;
    bool acts_as_perf; /* as `perf record` does, write even an empty perf.data, and say nothing */
} ExportSpec;

/* Reads PROFILE, which is at its start, and writes it to OUTPUT, which the caller commits. Notes
 * for the user go to the profile's diagnostics. */
typedef int Exporter(const ExportSpec *spec, Profile *profile, Output *output, Error *error);

Exporter export_folded, export_profd, export_perf, export_gcc, export_llvm, export_bolt,
    export_html, export_pprof, export_sqlite, export_firefox, export_speedscope, export_trace,
    export_script;
