/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The command line. All options are in one table, and each command takes some groups of them. */
#pragma once

#include "client/bench/benchmark.h"
#include "client/control/start.h"
#include "client/formats/exporter.h"
#include "client/sources/query.h"
#include "client/ui/pgo/project.h"
#include "client/ui/views/view.h"
#include "common/base/alloc.h"
#include "common/base/error.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/vector.h"

#define EXIT_USAGE 2

typedef enum OptionGroup {
    OPTIONS_GLOBAL = 1 << 0,
    OPTIONS_JSON = 1 << 1,
    OPTIONS_SAMPLING = 1 << 2,
    OPTIONS_RECORD = 1 << 3,
    OPTIONS_FILTER = 1 << 4,
    OPTIONS_INPUT = 1 << 5,
    OPTIONS_REPORT = 1 << 6,
    OPTIONS_EXPORT = 1 << 7,
    OPTIONS_IMPORT = 1 << 8,
    OPTIONS_SCOPE = 1 << 9,
    OPTIONS_STAT = 1 << 10,
    OPTIONS_STATUS = 1 << 11,
    OPTIONS_NAMES = 1 << 12,
    OPTIONS_ANNOTATE = 1 << 13,
    OPTIONS_DIFF = 1 << 14,
    OPTIONS_TOP = 1 << 15,
    OPTIONS_FLEET = 1 << 16,
    OPTIONS_PUSH = 1 << 17,
    OPTIONS_SCHEMA = 1 << 18,
    OPTIONS_LIST = 1 << 19,
    OPTIONS_BENCH = 1 << 20,
    OPTIONS_PGO_TRAIN = 1 << 21,
    OPTIONS_PGO_FLAGS = 1 << 22,
    OPTIONS_PGO_CHECK = 1 << 23,
    OPTIONS_PGO_SHOW = 1 << 24,
    OPTIONS_PGO_OPTIMIZE = 1 << 25,
    OPTIONS_SCRIPT = 1 << 26,
    OPTIONS_VIEW = 1 << 27,

    /* The groups of every command that reads samples. */
    OPTIONS_READING = OPTIONS_INPUT | OPTIONS_FILTER | OPTIONS_NAMES,
} OptionGroup;

typedef struct Options {
    const char *socket;
    bool help, version, json, quiet, keep_going, require_profile, prometheus;
    const char *output, *id_file;
    const char *by, *sort, *format, *kallsyms;
    const char *implied_sort; /* by perf's --children, which goes with every view */
    bool off_cpu, normalize, mean, with_sources;
    double fail_above;
    uint64_t window_usec, interval_usec;
    const char *cluster, *database;
    uint64_t retries, gcc_version, repeats;
    const char *compiler;
    bool for_training;
    double min_matched;

    /* Options set some members of these directly, and the command sets the others. */
    BenchmarkSpec benchmark;
    TrainSpec train;
    ProjectCommands project;

    const View *view; /* the view that an option of `report` chose, or NULL */
    bool has_several_views;

    /* Options set some members of these two directly. options_query() and options_view() return
     * copies with the other members filled in. */
    Query query;
    ViewSpec view_spec;

    json_object *start;  /* the parameters for profd's Start method */
    json_object *filter; /* the parameters for profd's List method, plus "host" for a fleet */
    Words arguments;
    size_t n_after_separator; /* how many of the arguments followed "--" */
    Words inputs;             /* the values of -i, until options_join_inputs() */
    const char *subject;      /* the argument that is not a recording; see Subject in commands.h */

    /* The filter and the arguments that came before --vs. `base_filter` is NULL without --vs. */
    json_object *base_filter;
    Words base_arguments;
} Options;

void options_init(Options *options);
void options_done(Options *options);

/* Appends the values of -i to `arguments`, and empties `inputs`. */
void options_join_inputs(Options *options);

/* The specs that the options ask for. Each borrows from OPTIONS. */
Query options_query(const Options *options);
ViewSpec options_view(const Options *options);
ExportSpec options_export(const Options *options);
RecordSpec options_record(const Options *options);

/* Calls query_select() with the options' query. */
int select_recordings(const Options *options, Selection *ret, Error *error);

/* Like select_recordings(), but refuses files. It is for commands that act on profd's store. */
int select_stored_recordings(const Options *options, Selection *ret, Error *error);
