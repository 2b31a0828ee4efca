/* The command line. All options are in one table, and each command takes some groups of them. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"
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

    /* Of each command that reads samples. */
    OPTIONS_READING = OPTIONS_INPUT | OPTIONS_FILTER | OPTIONS_NAMES,
} OptionGroup;

#define NO_LIMIT_GIVEN UINT64_MAX

#define NO_PERCENT_GIVEN (-1.0)

typedef VECTOR(const char *) Words;

typedef struct Options {
    const char *socket;
    bool help, version, json, quiet, keep_going, require_profile, prometheus;
    bool acts_as_perf; /* in a stand-in: what is left is a perf.data, and no recording */
    const char *output, *id_file;
    const char *by, *sort, *format, *event, *kallsyms;
    const char *tree, *callers;
    bool timeline, full, normalize, ratio, mean, compares_runs;
    double min_percent, fail_above;
    uint64_t window_usec, interval_usec;

    /* Of the samples to read. */
    const char *unit, *cgroup, *cpus;
    Words processes, threads, functions;
    uint64_t from_usec, to_usec;
    bool reads_samples, idle, has_uid, off_cpu;

    const char *fleet, *credentials, *cluster, *database;
    uint64_t retries;

    bool inlined;
    Words debug_directories, source_maps, source_directories;
    uint64_t debuginfod_usec;

    uint64_t limit, gcc_version, repeats, uid;
    json_object *start;  /* parameters for Start */
    json_object *filter; /* parameters for List, and for a fleet "host" */
    Words arguments, binaries;
    Words inputs;        /* of -i, until they join the arguments */
    const char *subject; /* see Command */

    /* Those two as they were at --vs; the filter is NULL without it. */
    json_object *base_filter;
    Words base_arguments;
} Options;

void options_init(Options *options);
void options_done(Options *options);

/* ARGV[0] is skipped. With IN_ORDER, all from the first argument on is arguments.
 * After a mistake the rest is still read, but the arguments are left out if it is unclear where
 * they begin. */
int options_parse(Options *options, OptionGroup groups, bool in_order, int argc, char **argv,
                  Error *error);

/* Fails with -EINVAL, and quotes a word of the command line without any password in it. */
int refuse_word(const char *complaint, const char *word, Error *error);

/* Moves those of -i to the arguments. */
void options_join_inputs(Options *options);

/* A process, or one of the wide ones. */
bool options_have_scope(const Options *options);

void options_print_help(OptionGroup groups);
