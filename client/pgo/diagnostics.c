/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/diagnostics.h"

#include <inttypes.h>

#include "client/util/format.h"
#include "client/util/quality.h"

#define SAMPLES_ENOUGH 1000

/* The plain samples miss nothing, so they tell how much the emulator did. */
static void judge_emulation(const TrainedProgram *trained, const RecordingTotals *totals,
                            Diagnostics *diagnostics)
{
    uint64_t samples = trained->samples - trained->samples_without_branch_stacks;
    uint64_t nsec = totals->sampled_nsec / (totals->samples ?: 1) * samples;

    if (samples >= SAMPLES_ENOUGH / 10 && trained->emulated_nsec > 0 &&
        trained->emulated_nsec < nsec / 2)
        diagnose_warning(
            diagnostics,
            "branch stacks stand for only %s of the time in %s, so its counts are skewed; "
            "train with processes that live longer",
            format_share(trained->emulated_nsec, nsec).text, trained->path);
}

static void summarize_program(const TrainedProgram *trained, const RecordingTotals *totals,
                              Diagnostics *diagnostics)
{
    bool has_branches = counts_have_branches(&trained->counts);
    const char *path = trained->path;
    uint64_t used = has_branches ? trained->branch_stacks : trained->samples;
    SymbolTable *table = debug_files_symbols(trained->files);
    uint64_t hit = 0, hit_bytes = 0, bytes = 0;
    const Symbol *last = NULL;

    VECTOR_FOREACH(span, counts_hits(&trained->counts)) {
        const Symbol *symbol = symbol_table_find(table, span->from);

        if (symbol && symbol != TAKE_VALUE(last, symbol)) {
            hit++;
            hit_bytes += symbol->size;
        }
    }
    VECTOR_FOREACH(symbol, &table->symbols)
        bytes += symbol->size;

    diagnose_info(diagnostics,
                  "%s: %" PRIu64 " of the %" PRIu64 " %s, in %" PRIu64
                  " of its %zu functions (%s of its code)",
                  path, used, has_branches ? totals->branch_stacks : totals->samples,
                  has_branches ? "samples with branch stacks" : "samples", hit, table->symbols.n,
                  format_share(hit_bytes, bytes).text);
    if (used < SAMPLES_ENOUGH)
        diagnose_warning(
            diagnostics,
            "%s has too few samples: the compiler takes what they missed for cold, and may "
            "make it slower; train for longer, or raise -F",
            path);
}

static void judge_program(const TrainedProgram *trained, const RecordingTotals *totals,
                          Diagnostics *diagnostics)
{
    bool has_branches = counts_have_branches(&trained->counts);
    const char *path = trained->path;

    if (trained->bad_ranges > trained->ranges / 100)
        diagnose_warning(
            diagnostics, "%s of the ranges between branches in %s make no sense, and were left out",
            format_share(trained->bad_ranges, trained->ranges + trained->bad_ranges).text, path);
    judge_emulation(trained, totals, diagnostics);
    if (!has_branches)
        diagnose_warning(
            diagnostics,
            "%s has no branch stacks, so its counts are estimates from time and will gain "
            "little%s",
            path, totals->branch_stacks + totals->lost_branch_stacks > 0 ? "" : "; record with -b");
    else if (trained->samples_without_branch_stacks > 0)
        diagnose_warning(
            diagnostics,
            "%" PRIu64 " samples of %s are in recordings without branch stacks, and were left out",
            trained->samples_without_branch_stacks, path);
}

void training_diagnose(const Training *training)
{
    const Profile *profile = training->profile;

    VECTOR_FOREACH(trained, &training->programs)
        judge_program(trained, &profile->info.totals, profile->diagnostics);
    diagnose_loss(&profile->info, profile->diagnostics);
}

/* Names the binary that has most samples, if that is over ten times those of the programs. */
static void name_busier_binary(const Training *training)
{
    const uint64_t *samples = training->samples_by_object.items;
    uint32_t busiest = 0;

    for (uint32_t id = 1; id <= training->samples_by_object.n; id++)
        if (profile_object(training->profile, id)->segments.n > 0 &&
            samples[id - 1] > (busiest ? samples[busiest - 1] : 10 * training->samples))
            busiest = id;
    if (busiest)
        diagnose_warning(training->profile->diagnostics,
                         "%s has %" PRIu64
                         " samples, far more; if it is yours, add it with --binary",
                         profile_object(training->profile, busiest)->path, samples[busiest - 1]);
}

void training_summarize(const Training *training)
{
    const Profile *profile = training->profile;

    VECTOR_FOREACH(trained, &training->programs)
        summarize_program(trained, &profile->info.totals, profile->diagnostics);
    name_busier_binary(training);
    training_diagnose(training);
}
