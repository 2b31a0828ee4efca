/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ui/pgo/optimize.h"

#include "client/ui/benchmark.h"
#include "client/ui/pgo/candidates.h"
#include "client/util/format.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"

/* A smaller gain is not worth a profile's upkeep, or a more involved build. */
#define GAIN_MIN 0.01

#define PROFILE_NAME "profd.pgo"
#define FLAGS_NAME "flags"

typedef struct Optimizer {
    const OptimizeSpec *spec;
    Project project;
    Candidates candidates;
    Benchmark all, confirmation;
    const Candidate *best;
    char *profile_path, *flags_path, *flags;
    Diagnostics diagnostics;

    /* The candidates of the current benchmark. */
    VECTOR(const Candidate *) timed;
} Optimizer;

static void optimizer_done(Optimizer *optimizer)
{
    diagnostics_flush(&optimizer->diagnostics);
    candidates_done(&optimizer->candidates);
    project_done(&optimizer->project);
    benchmark_done(&optimizer->all);
    benchmark_done(&optimizer->confirmation);
    free(optimizer->profile_path);
    free(optimizer->flags_path);
    free(optimizer->flags);
    vector_free(&optimizer->timed);
}

static int install(size_t command, void *userdata, Error *error)
{
    Optimizer *optimizer = userdata;

    return snapshots_install(&optimizer->candidates.snapshots,
                             optimizer->timed.items[command]->snapshot, error);
}

static int run_benchmark(Optimizer *optimizer, Benchmark *benchmark, Diagnostics *diagnostics,
                         Error *error)
{
    BenchmarkSpec spec = optimizer->spec->benchmark;
    _cleanup_vector_ Words commands = {};

    for (size_t i = 0; i < optimizer->timed.n; i++)
        VECTOR_PUSH(&commands, optimizer->project.commands.bench);
    spec.commands = commands;
    spec.prepare = install;
    spec.userdata = optimizer;
    return benchmark_run(benchmark, &spec, diagnostics, error);
}

static bool is_gain(const Timing *timing)
{
    return timing->verdict == VERDICT_FASTER && timing->saved.centre >= GAIN_MIN;
}

/* The best of several is also the luckiest, so it is timed once more. */
static int choose_best(Optimizer *optimizer, Error *error)
{
    const Candidate *list = optimizer->candidates.list.items;
    size_t n = optimizer->candidates.list.n, best = 0;

    log_info("timing %zu builds", n);
    for (size_t i = 0; i < n; i++)
        VECTOR_PUSH(&optimizer->timed, &list[i]);

    int r = run_benchmark(optimizer, &optimizer->all, &optimizer->diagnostics, error);
    if (r < 0)
        return r;

    const Timing *timings = optimizer->all.results.items;
    for (size_t i = 1; i < n; i++)
        if (!list[i].changes_semantics && is_gain(&timings[i]) &&
            timings[i].saved.centre >= timings[best].saved.centre + GAIN_MIN)
            best = i;

    optimizer->best = list;
    if (best == 0)
        return 0;

    log_info("timing '%s' again", list[best].name);
    optimizer->timed.items[1] = &list[best];
    optimizer->timed.n = 2;
    r = run_benchmark(optimizer, &optimizer->confirmation, NULL, error);
    if (r == 0 && is_gain(&optimizer->confirmation.results.items[1]))
        optimizer->best = &list[best];
    return r;
}

static int save_text(const char *path, OutputKind kind, const char *text, const char *end,
                     Error *error)
{
    _cleanup_(output_close) Output output = {};

    int r = output_open_as(&output, path, kind, error);
    if (r < 0)
        return r;
    fprintf(output.stream, "%s%s", text, end);
    return output_commit(&output, error);
}

static int save_result(const Optimizer *optimizer, Error *error)
{
    const Trainer *trainer = optimizer->best->trainer;
    _cleanup_free_ char *text = NULL;

    int r = trainer ? read_file_at(AT_FDCWD, trainer->spec.output, &text) : 0;
    if (r < 0)
        return error_set(error, r, "cannot read %s: %m", trainer->spec.output);
    r = trainer ? save_text(optimizer->profile_path, OUTPUT_PGO, text, "", error) : 0;
    if (r < 0)
        return r;
    return save_text(optimizer->flags_path, OUTPUT_OTHER, optimizer->flags, "\n", error);
}

/* BOLT's binaries take the place of those that were just built. */
static int build_best(Optimizer *optimizer, Error *error)
{
    const Snapshots *snapshots = &optimizer->candidates.snapshots;
    const Candidate *best = optimizer->best;
    Project *project = &optimizer->project;

    log_info("building '%s' again", best->name);
    project->keeps_relocations = best->is_bolted;
    snapshots_unstage(&optimizer->candidates.snapshots);
    int r = candidate_flags(project, best, optimizer->spec->directory, &optimizer->flags, error)
                ?: project_begin_log(project, "final", error);
    if (r == 0)
        r = project_build(project, optimizer->flags, error);

    for (size_t i = 0; i < snapshots->paths->n && best->is_bolted && r == 0; i++) {
        _cleanup_free_ char *copy = snapshots_path(snapshots, best->snapshot, i);

        r = copy_file(copy, snapshots->paths->items[i], error);
    }
    return r;
}

static void advise(Optimizer *optimizer)
{
    const Candidate *list = optimizer->candidates.list.items;
    const Timing *timings = optimizer->all.results.items;
    double best = timings[optimizer->best - list].saved.centre;

    for (size_t i = 0; i < optimizer->candidates.list.n; i++) {
        const PortableBinary *library =
            list[i].changes_semantics
                ? flags_find_interposable(&list[i].trainer->result, optimizer->project.compiler.gcc)
                : NULL;

        if (library && is_gain(&timings[i]) && timings[i].saved.centre >= best + GAIN_MIN)
            flags_advise(library, &optimizer->diagnostics);
    }
    if (!optimizer->best->trainer && access(optimizer->profile_path, F_OK) == 0)
        diagnose_warning(&optimizer->diagnostics, "%s is from an earlier run",
                         optimizer->profile_path);
    if (!optimizer->spec->commands.bench && optimizer->best->trainer)
        diagnose_info(&optimizer->diagnostics,
                      "the training itself was timed; other input, with --bench, may gain less");
}

static void print_as_json(const Optimizer *optimizer, const Words *names)
{
    json_object *json = benchmark_to_json(&optimizer->all, names, "name");
    const Candidate *best = optimizer->best;

    json_set_text(json, "recommended", best->name);
    json_set_text(json, "flags", optimizer->flags);
    if (best->trainer) {
        Interval saved = optimizer->confirmation.results.items[1].saved;

        json_set_text(json, "profile", optimizer->profile_path);
        json_set_number(json, "saved", saved.centre);
        json_set_number(json, "low", saved.low);
        json_set_number(json, "high", saved.high);
    }
    print_json(json);
}

static void print_as_text(const Optimizer *optimizer, const Words *names)
{
    _cleanup_free_ char *directory = text_escape(optimizer->spec->directory);
    const Candidate *best = optimizer->best;

    benchmark_print(&optimizer->all, names, "BUILD");
    if (!best->trainer) {
        printf("\nThe plain build is best: no other that keeps the semantics was measurably "
               "faster%s.\n",
               optimizer->confirmation.rounds > 0 ? " when it was timed again" : "");
        return;
    }

    Interval saved = optimizer->confirmation.results.items[1].saved;
    printf("\nRecommended: %s. Timed again, it saves %.1f%% (%.1f to %.1f) of the CPU time.\n",
           best->name, 100 * saved.centre, 100 * saved.low, 100 * saved.high);
    printf("Ship %s/" PROFILE_NAME "%s%s. For this compiler, %s/" FLAGS_NAME " has all flags.\n",
           directory, best->flag ? ", and build with " : "", best->flag ?: "", directory);
    if (best->is_bolted)
        printf("Link with " FLAG_KEEP_RELOCATIONS ", and run BOLT as %s/work/bolt.log shows. The "
               "binaries in the tree have been through it.\n",
               directory);
}

static void print_result(const Optimizer *optimizer)
{
    _cleanup_vector_ Words names = {};

    VECTOR_FOREACH(candidate, &optimizer->candidates.list)
        VECTOR_PUSH(&names, candidate->name);
    if (optimizer->spec->as_json)
        print_as_json(optimizer, &names);
    else
        print_as_text(optimizer, &names);
}

/* Finds what would otherwise fail only after the builds. */
static int prepare(Optimizer *optimizer, Error *error)
{
    const char *directory = optimizer->spec->directory;
    _cleanup_free_ char *work = must_asprintf("%s/work", directory), *line = NULL;
    Project *project = &optimizer->project;

    int r = compiler_identify(&project->compiler, optimizer->spec->compiler, error);
    if (r < 0)
        return r;
    r = make_directories(work, 0777);
    if (r < 0 || !(project->work_directory = realpath(work, NULL)))
        return error_set(error, r ?: negative_errno(), "cannot create %s: %m", work);

    optimizer->profile_path = must_asprintf("%s/" PROFILE_NAME, directory);
    optimizer->flags_path = must_asprintf("%s/" FLAGS_NAME, directory);
    r = flags_join(&(Texts){ &project->work_directory, 1, 1 }, &line, error);
    if (r < 0)
        return r;
    return output_check(optimizer->profile_path, OUTPUT_PGO, error)
               ?: output_check(optimizer->flags_path, OUTPUT_OTHER, error);
}

int optimize_run(const OptimizeSpec *spec, Error *error)
{
    _cleanup_(optimizer_done) Optimizer optimizer = { .spec = spec };

    project_init(&optimizer.project, &spec->commands, &spec->train);
    int r = prepare(&optimizer, error)
                ?: candidates_build(&optimizer.candidates, &optimizer.project, error);
    if (r < 0)
        return r;
    r = snapshots_stage(&optimizer.candidates.snapshots, error) ?: choose_best(&optimizer, error);
    if (r < 0)
        return r;
    r = build_best(&optimizer, error) ?: save_result(&optimizer, error);
    if (r < 0)
        return r;

    advise(&optimizer);
    print_result(&optimizer);
    return 0;
}
