/* The text that llvm-bolt's -data reads: a count for each offset in each function. */
#include <inttypes.h>

#include "client/export/formats.h"
#include "client/feedback/training.h"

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
    VECTOR_FOREACH(place, &trained->counts)
        if (symbol_table_find(table, place->address))
            return true;
    return false;
}

int export_bolt(const Options *options, Selection *selection, Output *output, Error *error)
{
    _cleanup_(training_done) Training training = {};

    if (options->binaries.n > 1)
        return error_set(error, -EINVAL, "a profile for BOLT is of one --binary");

    int r = training_load(&training, options, selection, error);
    if (r < 0)
        return r;

    const TrainedProgram *trained = training.programs.items;
    SymbolTable *table = trained->program->symbols;
    if (!table->complete || !has_function(table, trained))
        return error_set(error, -ENODATA,
                         "%s has no symbols for its sampled functions; BOLT needs it unstripped",
                         trained->program->path);

    _cleanup_free_ uint32_t *numbers = number_local_symbols(table);
    fputs("no_lbr\n", output->stream);
    VECTOR_FOREACH(place, &trained->counts) {
        const Symbol *symbol = symbol_table_find(table, place->address);

        if (!symbol || strpbrk(symbol->name, " \n"))
            continue;
        fprintf(output->stream, "1 %s", symbol->name);
        if (symbol->is_local)
            fprintf(output->stream, "/%u", numbers[symbol - table->symbols.items]);
        fprintf(output->stream, " %" PRIx64 " %" PRIu64 "\n", place->address - symbol->start,
                place->count);
    }
    training_summarize(&training);
    return 0;
}
