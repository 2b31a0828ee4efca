#include "client/analysis/listing.h"
#include "client/cli/commands/commands.h"
#include "client/debuginfo/source-files.h"
#include "client/ui/views/parts.h"
#include "client/util/format.h"

static int run(const Options *options, Error *error)
{
    _cleanup_(selection_done) Selection selection = SELECTION_EMPTY;
    _cleanup_(profile_done) Profile profile = {};
    _cleanup_(listing_done) Listing listing = {};
    _cleanup_(hits_done) Hits hits = {};

    if (!options->subject)
        return error_set(error, -EINVAL, "name a function; 'profctl report' lists them");

    int r = sources_check_options(options, error) ?: selection_make(options, &selection, error);
    if (r < 0)
        return r;

    /* A listing has inlined code in any case, as part of the function that it is in. */
    profile_init(&profile, &selection);
    profile.shows_inlined = false;
    r = hits_read(&profile, options->subject, &hits, error)
            ?: listing_make(options, &profile, &hits, &listing, error);
    if (r < 0)
        return r;

    listing_print(options, &profile, &hits, &listing);
    fflush(stdout);
    warn_about_missing_lines(&profile);
    warn_about_quality(&profile.info);
    return 0;
}

const Command command_annotate = {
    .name = "annotate",
    .summary = "show a function's source lines and instructions",
    .usage = "annotate FUNCTION [RECORDING...] [OPTIONS]",
    .description =
        "Shows where in the function the time went: Self in a line or instruction itself,\n"
        "and Calls in what it calls. With branch stacks it also shows how often each\n"
        "conditional branch was taken. Lines need debug info.",
    .examples = "  profctl annotate parse\n"
                "  profctl annotate 'Mesh::refine' train.profd --full\n"
                "  profctl annotate inflate --source-map /build/zlib=$HOME/src/zlib",
    .groups = OPTIONS_ANNOTATE | OPTIONS_READING | OPTIONS_JSON,
    .max_arguments = SIZE_MAX,
    .subject = SUBJECT_FIRST,
    .run = run,
};
