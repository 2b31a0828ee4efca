/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/export.h"
#include "client/util/format.h"

#ifndef HAVE_PROTOBUF
#define export_pprof NULL
#endif

/* clang-format off */
static const ExportFormat formats[] = {
    { "folded", "a line for each stack, for flame graphs: process;outer;...;leaf COUNT", export_folded, .traits = FORMAT_IS_TEXT | FORMAT_TAKES_GROUPS, .suffixes = { ".folded" } },
    { "html", "the page that 'profctl view' opens", export_html, .traits = FORMAT_IS_TEXT | FORMAT_TAKES_GROUPS | FORMAT_TAKES_SOURCES, .suffixes = { ".html", ".htm" } },
    { "firefox", "JSON for the Firefox Profiler", export_firefox, .traits = FORMAT_IS_TEXT, .suffixes = { ".firefox.json" } },
    { "speedscope", "JSON for speedscope, with a profile for each thread", export_speedscope, .traits = FORMAT_IS_TEXT, .suffixes = { ".speedscope.json" } },
    { "trace", "JSON trace events for Perfetto: each thread's calls over time", export_trace, .traits = FORMAT_IS_TEXT, .suffixes = { ".trace.json" } },
    { "pprof", "for go tool pprof, with lines and labels", export_pprof, .traits = FORMAT_TAKES_GROUPS, .suffixes = { ".pprof", ".pb.gz" } },
    { "sqlite", "a database of the tables that 'profctl sql --help' lists", export_sqlite, .suffixes = { ".sqlite", ".sqlite3" } },
    { "profd", "a recording file, which profctl reads anywhere without a daemon", export_profd, .traits = FORMAT_HAS_ADDRESSES, .replaces = OUTPUT_RECORDING, .suffixes = { ".profd" } },
    { "perf", "a perf.data, with branch stacks if there are any, otherwise call chains", export_perf, .traits = FORMAT_HAS_ADDRESSES | FORMAT_TAKES_KALLSYMS, .replaces = OUTPUT_PERF_DATA, .suffixes = { "perf.data" } },
    { "gcc", "a profile of --binary for gcc -fauto-profile", export_gcc, .traits = FORMAT_HAS_ADDRESSES | FORMAT_FOR_COMPILER },
    { "llvm", "a profile of --binary for clang -fprofile-sample-use", export_llvm, .traits = FORMAT_IS_TEXT | FORMAT_HAS_ADDRESSES | FORMAT_FOR_COMPILER },
    { "bolt", "a profile of --binary for llvm-bolt -data", export_bolt, .traits = FORMAT_IS_TEXT | FORMAT_HAS_ADDRESSES | FORMAT_FOR_COMPILER, .suffixes = { ".fdata" } },
};
/* clang-format on */

const ExportFormat *export_format_at(size_t index)
{
    return index < ELEMENTSOF(formats) ? &formats[index] : NULL;
}

const ExportFormat *export_format_find(const char *name)
{
    ARRAY_FOREACH(format, formats)
        if (strcasecmp(format->name, name) == 0)
            return format;
    return NULL;
}

static bool has_suffix(const char *path, const char *suffix)
{
    return strlen(path) >= strlen(suffix) &&
           strcasecmp(path + strlen(path) - strlen(suffix), suffix) == 0;
}

const ExportFormat *export_format_of_file(const char *path)
{
    ARRAY_FOREACH(format, formats)
        ARRAY_FOREACH(suffix, format->suffixes)
            if (*suffix && has_suffix(path, *suffix))
                return format;
    return NULL;
}

char *export_format_names(FormatTraits traits)
{
    _cleanup_vector_ Words names = {};

    ARRAY_FOREACH(format, formats)
        if ((format->traits & traits) == traits)
            VECTOR_PUSH(&names, format->name);

    return format_list(&names, "", " and ");
}

int export_check_sums(const ExportFormat *format, Error *error)
{
    if (format->traits & (FORMAT_TAKES_GROUPS | FORMAT_FOR_COMPILER))
        return 0;
    return error_set(error, -EINVAL, "the %s format holds each sample, and a fleet only sums",
                     format->name);
}

int export_run(const ExportFormat *format, const ExportSpec *spec, Selection *selection,
               Diagnostics *diagnostics, Error *error)
{
    _cleanup_(output_close) Output output = {};
    _cleanup_(profile_done) Profile profile = {};

    if (outputs_collide(spec->output, spec->kallsyms))
        return error_set(error, -EINVAL, "-o and --kallsyms name the same file");

    int r = selection_holds_sums(selection) ? export_check_sums(format, error) : 0;
    if (r < 0)
        return r;
    r = source_paths_check(&spec->sources, error);
    if (r < 0)
        return r;
    r = output_check(spec->kallsyms, OUTPUT_OTHER, error);
    if (r < 0)
        return r;
    r = output_open_as(&output, spec->output, format->replaces, error);
    if (r < 0)
        return r;

    profile_init(&profile, selection, diagnostics);
    if ((format->traits & FORMAT_FOR_COMPILER) || spec->acts_as_perf)
        profile.frames = FRAMES_NATIVE;
    r = format->write(spec, &profile, &output, error);
    if (r < 0)
        return r;
    return output_commit(&output, error);
}
