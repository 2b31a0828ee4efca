/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/pgo/show.h"
#include "client/analysis/short-name.h"

#include "client/util/demangle.h"
#include "client/util/format.h"
#include "client/util/table.h"
#include "common/base/text.h"

#define LOSSES_PRINTED 10
#define LOSSES_DIAGNOSED 3

/* The bytes of code that a function ran, in all of its inlined copies. */
typedef struct HotFunction {
    const PortableFunction *function;
    uint64_t bytes;
} HotFunction;

typedef struct HotFunctions {
    VECTOR(HotFunction) list;
    uint64_t bytes;
    size_t n_run;
} HotFunctions;

static void hot_functions_done(HotFunctions *hot)
{
    vector_free(&hot->list);
}

static int compare_hottest(const void *left, const void *right)
{
    const HotFunction *a = left, *b = right;

    return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->function, b->function);
}

static void find_hottest(HotFunctions *hot, const Portable *profile, uint64_t limit)
{
    _cleanup_(interner_free) Interner names = {};

    VECTOR_RESERVE(&hot->list, profile->functions.n);
    VECTOR_FOREACH(function, &profile->functions) {
        if (function->own_bytes == 0)
            continue;

        PortablePlace place = function->declaration;
        uint32_t id = intern(&names, map_key(place.file, place.line), function->name);
        VECTOR_EXTEND(&hot->list, id);

        HotFunction *one = &hot->list.items[id - 1];
        one->function = one->function ?: function;
        one->bytes += function->own_bytes;
        hot->bytes += function->own_bytes;
    }
    VECTOR_SORT(&hot->list, compare_hottest);
    hot->n_run = hot->list.n;
    hot->list.n = MIN(hot->list.n, limit ?: UINT64_MAX);
}

static char *display_name(const PortableFunction *function)
{
    return demangle(function->name, 0) ?: must_strdup(function->name);
}

static const char *file_of(const Portable *profile, const PortableFunction *function)
{
    return portable_file(profile, function->declaration.file)->path;
}

static ShortText format_compiler(const Portable *profile)
{
    ShortText name = { "LLVM" };

    if (profile->is_mixed_build)
        return (ShortText){ "several compilers" };
    if (profile->gcc)
        snprintf(name.text, sizeof name.text, "GCC %u", profile->gcc);
    return name;
}

static uint64_t count_samples(const Portable *profile)
{
    uint64_t samples = 0;

    VECTOR_FOREACH(binary, &profile->binaries)
        samples += binary->samples;
    return samples;
}

void portable_print(const Portable *profile, uint64_t limit, FILE *stream)
{
    _cleanup_(table_done) Table binaries = {}, functions = {};
    _cleanup_(hot_functions_done) HotFunctions hot = {};
    _cleanup_free_ char *machine = text_escape(profile->machine);

    find_hottest(&hot, profile, limit);
    fprintf(stream, "%s samples %s branch stacks, in %zu function%s, built by %s for %s\n\n",
            format_number(count_samples(profile)).text,
            profile->has_branch_stacks ? "with" : "without", hot.n_run, plural(hot.n_run),
            format_compiler(profile).text, machine);

    table_add_column(&binaries, "SAMPLES", ALIGN_RIGHT);
    table_add_column(&binaries, "BINARY", ALIGN_LEFT);
    VECTOR_FOREACH(binary, &profile->binaries)
        TABLE_ADD_PAIR(&binaries, format_number(binary->samples).text, "%s", binary->name);
    table_write(&binaries, stream);
    fputc('\n', stream);

    table_add_column(&functions, "CODE RUN", ALIGN_RIGHT);
    table_add_column(&functions, "SOURCE", ALIGN_LEFT);
    table_add_column(&functions, "FUNCTION", ALIGN_LEFT);
    VECTOR_FOREACH(one, &hot.list) {
        _cleanup_free_ char *full = display_name(one->function), *name = name_shorten(full);

        table_add(&functions, "%.1f%%", 100 * (double)one->bytes / (double)hot.bytes);
        table_add(&functions, "%s:%u", file_of(profile, one->function),
                  one->function->declaration.line);
        table_add(&functions, "%s", name);
    }
    table_write(&functions, stream);
}

static json_object *function_to_json(const Portable *profile, const PortableFunction *function,
                                     uint64_t part, uint64_t whole)
{
    _cleanup_free_ char *name = display_name(function);
    json_object *json = json_new_object();

    json_set_text(json, "name", name);
    json_set_text(json, "file", file_of(profile, function));
    json_set_integer(json, "line", function->declaration.line);
    json_set_number(json, "share", (double)part / (double)whole);
    return json;
}

json_object *portable_to_json(const Portable *profile, uint64_t limit)
{
    json_object *json = json_new_object(), *binaries = json_new_array();
    json_object *functions = json_new_array();
    _cleanup_(hot_functions_done) HotFunctions hot = {};

    VECTOR_FOREACH(binary, &profile->binaries) {
        json_object *one = json_new_object();

        json_set_text(one, "name", binary->name);
        json_set_integer(one, "samples", binary->samples);
        json_append(binaries, one);
    }
    find_hottest(&hot, profile, limit);
    VECTOR_FOREACH(one, &hot.list)
        json_append(functions, function_to_json(profile, one->function, one->bytes, hot.bytes));

    json_set_integer(json, "samples", count_samples(profile));
    json_set_boolean(json, "branchStacks", profile->has_branch_stacks);
    json_set_text(json, "compiler", format_compiler(profile).text);
    json_set_text(json, "machine", profile->machine);
    json_set(json, "binaries", binaries);
    json_set(json, "functions", functions);
    return json;
}

void fit_add_json(const Fit *fit, json_object *json)
{
    json_object *changed = json_new_array(), *missing = json_new_array();

    VECTOR_FOREACH(loss, &fit->losses) {
        json_object *one = function_to_json(fit->profile, loss->function, loss->lost, fit->count);

        json_set_boolean(one, "gone", loss->is_gone);
        json_append(changed, one);
    }
    for (uint32_t id = 1; id <= fit->files.n; id++)
        if (fit->files.items[id - 1].is_missing)
            json_append(missing, json_new_text(portable_file(fit->profile, id)->path));

    json_set_number(json, "matched", fit_share(fit, false));
    json_set(json, "changed", changed);
    json_set(json, "missingFiles", missing);
}

static void add_loss(Table *table, double share, const char *reason, const char *file,
                     const char *function)
{
    table_add(table, "%.1f%%", 100 * share);
    table_add(table, "%s", reason);
    table_add(table, "%s", file);
    table_add(table, "%s", function);
}

void fit_print_losses(const Fit *fit)
{
    _cleanup_(table_done) Table table = {};
    double whole = (double)fit->count;

    if (fit->matched == fit->count)
        return;

    table_add_column(&table, "LOST", ALIGN_RIGHT);
    table_add_column(&table, "WHY", ALIGN_LEFT);
    table_add_column(&table, "SOURCE", ALIGN_LEFT);
    table_add_column(&table, "FUNCTION", ALIGN_LEFT);
    for (uint32_t id = 1; id <= fit->files.n; id++)
        if (fit->files.items[id - 1].is_missing && fit->files.items[id - 1].count > 0)
            add_loss(&table, (double)fit->files.items[id - 1].count / whole, "no file",
                     portable_file(fit->profile, id)->path, "");
    for (size_t i = 0; i < MIN(fit->losses.n, (size_t)LOSSES_PRINTED); i++) {
        const FunctionLoss *loss = &fit->losses.items[i];
        _cleanup_free_ char *name = display_name(loss->function);

        add_loss(&table, (double)loss->lost / whole, loss->is_gone ? "gone" : "edited",
                 file_of(fit->profile, loss->function), name);
    }
    putchar('\n');
    table_print(&table);
}

static void diagnose_missing_files(const Fit *fit, Diagnostics *diagnostics)
{
    uint32_t largest = 0;
    size_t n = 0;

    for (uint32_t id = 1; id <= fit->files.n; id++) {
        const FittedFile *file = &fit->files.items[id - 1];

        n += file->is_missing;
        if (file->is_missing && (!largest || file->count > fit->files.items[largest - 1].count))
            largest = id;
    }
    if (largest && fit->missing > 0)
        diagnostics_add(diagnostics, fit->missing == fit->count ? LOG_WARNING : LOG_INFO,
                        "%s of the counts are in %zu file%s that the source directory lacks, such "
                        "as %s; they are used unfitted, which is right if the build generates the "
                        "same code",
                        format_share(fit->missing, fit->count).text, n, plural(n),
                        portable_file(fit->profile, largest)->path);
}

void fit_diagnose(const Fit *fit, Diagnostics *diagnostics)
{
    _cleanup_(texts_free) Texts names = {};
    _cleanup_vector_ Words words = {};

    diagnose_missing_files(fit, diagnostics);
    if (fit->losses.n == 0)
        return;

    for (size_t i = 0; i < MIN(fit->losses.n, (size_t)LOSSES_DIAGNOSED); i++)
        VECTOR_PUSH(&names, display_name(fit->losses.items[i].function));
    VECTOR_APPEND(&words, &names);

    _cleanup_free_ char *list = format_list(&words, "", " and ");
    bool is_stale = fit_share(fit, true) < MATCHED_MIN_DEFAULT;
    uint64_t present = fit->count - fit->missing;
    diagnostics_add(diagnostics, is_stale ? LOG_WARNING : LOG_INFO,
                    "%s of the counts no longer fit the sources, most of them in %s%s",
                    format_share(present - fit->matched, present).text, list,
                    is_stale ? "; the profile is stale, so train again" : "");
}
