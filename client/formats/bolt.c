/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Exports the text profile that llvm-bolt's -data reads. */
#include <inttypes.h>

#include "client/formats/exporter.h"
#include "client/pgo/diagnostics.h"

/* BOLT tells local functions of one name apart as NAME/1, NAME/2 and so on, by address. */
static uint32_t *number_local_symbols(const SymbolTable *table)
{
    uint32_t *numbers = must_calloc(table->symbols.n, sizeof *numbers);
    _cleanup_free_ uint32_t *seen = must_calloc(table->symbols.n + 1, sizeof *seen);
    _cleanup_(interner_free) Interner names = {};

    for (size_t i = 0; i < table->symbols.n; i++)
        if (table->symbols.items[i].is_local)
            numbers[i] = ++seen[intern(&names, 0, table->symbols.items[i].name)];
    return numbers;
}

static bool has_function(SymbolTable *table, const TrainedProgram *trained)
{
    VECTOR_FOREACH(span, counts_hits(&trained->counts))
        if (symbol_table_find(table, span->from))
            return true;
    return false;
}

/* A count for each offset in each function. */
static void print_samples(const Counts *counts, SymbolTable *table, FILE *stream)
{
    _cleanup_free_ uint32_t *numbers = number_local_symbols(table);

    fputs("no_lbr\n", stream);
    VECTOR_FOREACH(sample, &counts->samples) {
        const Symbol *symbol = symbol_table_find(table, sample->from);

        if (!symbol || strpbrk(symbol->name, " \n"))
            continue;
        fprintf(stream, "1 %s", symbol->name);
        if (symbol->is_local)
            fprintf(stream, "/%u", numbers[symbol - table->symbols.items]);
        fprintf(stream, " %" PRIx64 " %" PRIu64 "\n", sample->from - symbol->start, sample->count);
    }
}

/* How often branches lead to each address: all of them, and those from another function. */
typedef struct Arrivals {
    Map all, foreign;
} Arrivals;

static void count_arrivals(Arrivals *arrivals, const Counts *counts, SymbolTable *table)
{
    VECTOR_FOREACH(branch, &counts->branches) {
        map_add(&arrivals->all, branch->to, branch->count);
        if (symbol_table_find(table, branch->from) != symbol_table_find(table, branch->to))
            map_add(&arrivals->foreign, branch->to, branch->count);
    }
}

/* A range that is entered from another function has the type "f". Where that is a return to the
 * start of a block, BOLT then also counts the edge from the block with the call. */
static void print_range(const Span *range, const Arrivals *arrivals, FILE *stream)
{
    double share = (double)map_get(&arrivals->foreign, range->from) /
                   (double)(map_get(&arrivals->all, range->from) ?: 1);
    uint64_t foreign = (uint64_t)((double)range->count * share + 0.5);

    if (foreign > 0)
        fprintf(stream, "f %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", range->from, range->to, foreign);
    if (range->count > foreign)
        fprintf(stream, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", range->from, range->to,
                range->count - foreign);
}

/* BOLT's pre-aggregated form. Its other one wants each range cut into basic blocks, which only BOLT
 * itself knows. */
static void print_branches(const Counts *counts, SymbolTable *table, FILE *stream)
{
    Arrivals arrivals = {};

    VECTOR_FOREACH(branch, &counts->branches)
        fprintf(stream, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " 0\n", branch->from, branch->to,
                branch->count);

    /* BOLT takes a range in the PLT for a sign of the wrong binary. */
    count_arrivals(&arrivals, counts, table);
    VECTOR_FOREACH(range, &counts->ranges) {
        const Symbol *symbol = symbol_table_find(table, range->from);

        if (symbol && !strstr(symbol->name, "@plt"))
            print_range(range, &arrivals, stream);
    }
    map_free(&arrivals.all);
    map_free(&arrivals.foreign);
}

int export_bolt(const ExportSpec *spec, Profile *profile, Output *output, Error *error)
{
    _cleanup_(training_done) Training training = {};

    if (spec->binaries.n > 1)
        return error_set(error, -EINVAL, "a profile for BOLT is of one --binary");

    int r = training_load(&training, &spec->binaries, profile, error);
    if (r < 0)
        return r;

    const TrainedProgram *trained = training.programs.items;
    SymbolTable *table = debug_files_symbols(trained->files);
    if (!table->complete || !has_function(table, trained))
        return error_set(error, -ENODATA,
                         "%s has no symbols for its sampled functions; BOLT needs it unstripped",
                         trained->path);

    if (counts_have_branches(&trained->counts)) {
        print_branches(&trained->counts, table, output->stream);
        diagnose_info(profile->diagnostics,
                      "the profile holds branches, so give llvm-bolt -data=FILE --pa");
    } else {
        print_samples(&trained->counts, table, output->stream);
    }
    training_summarize(&training);
    return 0;
}
