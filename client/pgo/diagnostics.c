#include "client/pgo/diagnostics.h"

#include <inttypes.h>

#include "client/util/format.h"
#include "common/base/log.h"

#define SAMPLES_ENOUGH 1000
#define BINARIES_LISTED 5

int training_list_sampled(Training *training, int code, Error *error)
{
    uint64_t *samples = training->samples_by_object.items;
    int listed = 0;

    for (; listed < BINARIES_LISTED; listed++) {
        uint32_t best = 0;

        for (uint32_t id = 1; id <= training->samples_by_object.n; id++)
            if (*profile_object(&training->profile, id)->identity &&
                samples[id - 1] > (best ? samples[best - 1] : 0))
                best = id;
        if (!best)
            break;
        error_format(error, "%s%s%s (%" PRIu64 ")", error->message,
                     listed == 0 ? "; these have samples: " : ", ",
                     profile_object(&training->profile, best)->path,
                     TAKE_VALUE(samples[best - 1], 0));
    }
    return error_set(error, code, "%s%s", error->message, listed ? "" : "; no binary has samples");
}

int training_explain_no_samples(const Training *training, const Program *program, Error *error)
{
    for (uint32_t id = 1; id <= training->samples_by_object.n; id++) {
        const ProfileObject *object = profile_object(&training->profile, id);

        if (!streq(basename(object->path), basename(program->path)))
            continue;
        if (!*object->identity)
            return error_set(error, -ESTALE,
                             "%s ran, but had changed or gone when it was to be read, so %s cannot "
                             "be matched with it",
                             object->path, program->path);
        if (!streq(object->identity, program->binary->identity))
            return error_set(error, -ESTALE,
                             "%s is another build than the one that ran: it has %s, not %s",
                             program->path, program->binary->identity, object->identity);
    }
    return error_set(error, -ENOMSG, "%s has no samples: it did not run, or too briefly",
                     program->path);
}

/* The plain samples miss nothing, so they tell how much the emulator did. */
static void judge_emulation(const TrainedProgram *trained, const RecordingTotals *totals)
{
    uint64_t samples = trained->samples - trained->samples_without_branch_stacks;
    uint64_t nsec = totals->sampled_nsec / (totals->samples ?: 1) * samples;

    if (samples >= SAMPLES_ENOUGH / 10 && trained->emulated_nsec > 0 &&
        trained->emulated_nsec < nsec / 2)
        log_warning("branch stacks stand for only %s of the time in %s, so its counts are skewed; "
                    "train with processes that live longer",
                    format_share(trained->emulated_nsec, nsec).text, trained->program->path);
}

static void summarize_program(const TrainedProgram *trained, const RecordingTotals *totals)
{
    bool has_branches = counts_have_branches(&trained->counts);
    const char *path = trained->program->path;
    uint64_t used = has_branches ? trained->branch_stacks : trained->samples;
    SymbolTable *table = trained->program->symbols;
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

    log_info("%s: %" PRIu64 " of the %" PRIu64 " %s, in %" PRIu64
             " of its %zu functions (%s of its code)",
             path, used, has_branches ? totals->branch_stacks : totals->samples,
             has_branches ? "samples with branch stacks" : "samples", hit, table->symbols.n,
             format_share(hit_bytes, bytes).text);
    if (used < SAMPLES_ENOUGH)
        log_warning("%s has too few samples: the compiler takes what they missed for cold, and may "
                    "make it slower; train for longer, or raise -F",
                    path);
    if (trained->bad_ranges > trained->ranges / 100)
        log_warning("%s of the ranges between branches in %s make no sense, and were left out",
                    format_share(trained->bad_ranges, trained->ranges + trained->bad_ranges).text,
                    path);
    judge_emulation(trained, totals);
    if (!has_branches)
        log_warning(
            "%s has no branch stacks, so its counts are estimates from time and will gain "
            "little%s",
            path, totals->branch_stacks + totals->lost_branch_stacks > 0 ? "" : "; record with -b");
    else if (trained->samples_without_branch_stacks > 0)
        log_warning("%" PRIu64
                    " samples of %s are in recordings without branch stacks, and were left out",
                    trained->samples_without_branch_stacks, path);
}

void training_summarize(const Training *training)
{
    VECTOR_FOREACH(trained, &training->programs)
        summarize_program(trained, &training->profile.info.totals);
    warn_about_loss(&training->profile.info);
}
