/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/pgo/candidates.h"

#include "client/pgo/portable/stamp.h"
#include "client/pgo/producer.h"
#include "client/pgo/program.h"
#include "client/ui/pgo/bolt.h"
#include "client/ui/pgo/show.h"
#include "common/base/io.h"
#include "common/base/log.h"

#define FUNCTIONS_SHOWN 5
#define BOLT_SAMPLES_MIN 500
#define UNTRAINED_SHARE 4

void candidates_done(Candidates *candidates)
{
    snapshots_done(&candidates->snapshots);
    vector_free(&candidates->list);
    trainer_done(&candidates->first);
    trainer_done(&candidates->second);
    free(candidates->first_path);
    free(candidates->second_path);
}

int candidate_flags(const Project *project, const Candidate *candidate, const char *directory,
                    char **ret, Error *error)
{
    _cleanup_(texts_free) Texts flags = {};
    _cleanup_(fit_done) Fit fit = {};

    if (candidate->flag)
        VECTOR_PUSH(&flags, must_strdup(candidate->flag));
    if (!candidate->trainer)
        return flags_join(&flags, ret, error);

    int r =
        fit_to_directory(&fit, &candidate->trainer->result, project->train.source_directory, error);
    if (r < 0)
        return r;
    return flags_for_profile(&fit, &project->compiler, directory, &flags, NULL, error)
               ?: flags_join(&flags, ret, error);
}

/* A build command that ignores the flags, or compiles only what has changed, would have us time one
 * binary against itself. */
static int check_rebuilt(const Candidates *candidates, const Candidate *candidate, Error *error)
{
    _cleanup_(debug_search_done) DebugSearch search = {};
    _cleanup_(fit_done) Fit fit = {};
    const char *path = candidates->first.paths.items[0];
    DebugFiles *files = NULL;
    Stamp stamp;

    int r = fit_to_directory(&fit, &candidate->trainer->result,
                             candidates->project->train.source_directory, error)
                ?: program_open(&search, path, &files, error);
    if (r < 0)
        return r;

    stamp_init(&stamp, &fit);
    ProfileUse use = stamp_judge(&stamp, files, 1 - MATCHED_MIN_DEFAULT);
    if (use == USE_RIGHT)
        return 0;
    return error_set(error, -ESTALE,
                     "%s %s; the build command must compile everything again, with $CFLAGS and "
                     "$CXXFLAGS, as 'make -B CFLAGS=\"$CFLAGS\"' does",
                     path, profile_use_describe(use));
}

static int accept_candidate(Candidates *candidates, Candidate candidate, Error *error)
{
    int set = snapshots_take(&candidates->snapshots, error);
    if (set < 0)
        return set;

    candidate.snapshot = (size_t)set;
    VECTOR_PUSH(&candidates->list, candidate);
    return 1;
}

/* R is the result of the candidate's build and test. Returns whether it was accepted. */
static int judge_candidate(Candidates *candidates, Candidate candidate, int r, Error *error)
{
    candidates->is_tree_broken = r < 0;
    if (r != -ECANCELED)
        return r < 0 ? r : accept_candidate(candidates, candidate, error);

    log_warning("'%s' is left out: %s", candidate.name, error->message);
    return 0;
}

/* Returns whether the candidate was accepted. */
static int try_flags(Candidates *candidates, Candidate candidate, const char *log, Error *error)
{
    Project *project = candidates->project;
    _cleanup_free_ char *flags = NULL;

    log_info("building and testing '%s'", candidate.name);
    int r = project_begin_log(project, log, error)
                ?: candidate_flags(project, &candidate, project->work_directory, &flags, error);
    if (r < 0)
        return r;

    r = project_build(project, flags, error) ?: project_test(project, error);
    if (r == 0)
        r = check_rebuilt(candidates, &candidate, error);
    return judge_candidate(candidates, candidate, r, error);
}

static int try_bolt(Candidates *candidates, const char *bolt, Error *error)
{
    Candidate candidate = { "profile, BOLT", &candidates->first, .is_bolted = true };
    Project *project = candidates->project;
    const Texts *paths = &candidates->second.paths;

    log_info("rewriting and testing '%s'", candidate.name);
    int r = project_begin_log(project, "bolt", error);
    for (size_t i = 0; i < paths->n && r == 0; i++) {
        if (i > 0 && candidates->second.result.binaries.items[i].samples < BOLT_SAMPLES_MIN)
            continue;

        _cleanup_free_ char *data =
            must_asprintf("%s/%s.fdata", project->work_directory, basename(paths->items[i]));

        r = bolt_rewrite(bolt, &candidates->second, paths->items[i], data, project->log_fd, error);
        if (r < 0)
            r = error_set(error, -ECANCELED, "%s; see %s", error->message, project->log_path);
    }
    return judge_candidate(candidates, candidate, r ?: project_test(project, error), error);
}

static bool has_path(const Texts *paths, const char *path)
{
    VECTOR_FOREACH(other, paths)
        if (is_same_file(*other, path))
            return true;
    return false;
}

/* Only the trained binaries are exchanged for timing. Any other would be timed against itself. */
static int check_timed_command(const Candidates *candidates, Error *error)
{
    _cleanup_(trainer_done) Trainer timed = {};
    uint64_t all = 0;

    int r = project_sample_timed(candidates->project, &timed, error);
    if (r < 0)
        return error_set(error, r, "--bench: %s", error->message);

    VECTOR_FOREACH(binary, &timed.result.binaries)
        all += binary->samples;
    for (size_t i = 0; i < timed.paths.n; i++)
        if (timed.result.binaries.items[i].samples > all / UNTRAINED_SHARE &&
            !has_path(&candidates->first.paths, timed.paths.items[i]))
            return error_set(error, -ENOMSG, "--bench runs %s, which the training did not",
                             timed.paths.items[i]);
    return 0;
}

static int build_plain(Candidates *candidates, Error *error)
{
    Project *project = candidates->project;

    log_info("building and testing 'plain'");
    int r = project_begin_log(project, "plain", error) ?: project_build(project, "", error);
    if (r < 0)
        return r;
    r = project_test(project, error);
    if (r < 0)
        return r;

    log_info("training 'plain'");
    r = project_train(project, candidates->first_path, &candidates->first, error);
    if (r < 0)
        return r;

    portable_print(&candidates->first.result, FUNCTIONS_SHOWN, stderr);
    diagnostics_flush(&candidates->first.diagnostics);
    r = streq(project->commands.bench, project->commands.train)
            ? 0
            : check_timed_command(candidates, error);
    if (r < 0)
        return r;
    return accept_candidate(candidates, (Candidate){ .name = "plain" }, error);
}

/* The build with the first profile is in place. */
static int try_second_training(Candidates *candidates, const char *bolt, Error *error)
{
    log_info("training 'profile'");
    int r = project_train(candidates->project, candidates->second_path, &candidates->second, error);
    if (r < 0)
        return r;

    r = bolt ? try_bolt(candidates, bolt, error) : 0;
    if (r < 0)
        return r;
    return try_flags(candidates, (Candidate){ "second training", .trainer = &candidates->second },
                     "second-training", error);
}

static bool has_computed_gotos(const Portable *profile)
{
    VECTOR_FOREACH(function, &profile->functions)
        if (function->has_computed_gotos)
            return true;
    return false;
}

static int try_more_flags(Candidates *candidates, Error *error)
{
    const Project *project = candidates->project;
    const Trainer *first = &candidates->first;
    const struct {
        bool is_worth_trying;
        const char *log;
        Candidate candidate;
    } rows[] = {
        { strstr(project->c_flags, "-O2"), "O3", { "profile, -O3", first, .flag = "-O3" } },
        { project->compiler.gcc >= GCC_WITH_VERSION_3 && has_computed_gotos(&first->result),
          "no-tracer",
          { "profile, -fno-tracer", first, .flag = "-fno-tracer" } },
        { flags_find_interposable(&first->result, project->compiler.gcc),
          "no-interposition",
          { "profile, " FLAG_NO_INTERPOSITION, first, FLAG_NO_INTERPOSITION,
            .changes_semantics = true } },
    };

    ARRAY_FOREACH(row, rows) {
        int r = row->is_worth_trying ? try_flags(candidates, row->candidate, row->log, error) : 0;
        if (r < 0)
            return r;
    }
    return 0;
}

/* BOLT comes last, since it adds a step to every build. */
static int compare_simplest(const void *left, const void *right)
{
    const Candidate *a = left, *b = right;

    return COMPARE(a->is_bolted, b->is_bolted) ?: COMPARE(a->snapshot, b->snapshot);
}

int candidates_build(Candidates *candidates, Project *project, Error *error)
{
    _cleanup_free_ char *bolt = bolt_find();

    *candidates = (Candidates){
        .snapshots = { project->work_directory, .paths = &candidates->first.paths },
        .project = project,
        .first_path = must_asprintf("%s/first.pgo", project->work_directory),
        .second_path = must_asprintf("%s/second.pgo", project->work_directory),
    };
    project->keeps_relocations = bolt;

    int r = build_plain(candidates, error);
    if (r < 0)
        return r;
    r = try_flags(candidates, (Candidate){ "profile", .trainer = &candidates->first }, "profile",
                  error);
    if (r > 0)
        r = try_second_training(candidates, bolt, error);
    if (r < 0)
        return r;
    r = try_more_flags(candidates, error);
    if (r < 0)
        return r;

    VECTOR_SORT(&candidates->list, compare_simplest);
    if (!candidates->is_tree_broken)
        return 0;
    return project_begin_log(project, "plain", error) ?: project_build(project, "", error);
}
