/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/cli/option-table.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <pwd.h>
#include <stdio.h>
#include <strings.h>
#include <sys/vfs.h>

#include "client/cli/perf-equivalents.h"
#include "common/base/bounds.h"
#include "common/base/clock.h"
#include "common/base/credentials.h"
#include "common/base/log.h"
#include "common/base/parse.h"
#include "common/base/times.h"
#include "common/events/syntax.h"
#include "common/recording/info.h"
#include "common/varlink/protocol.h"

#define REPEATS_MAX 10000

#define RETRIES_MAX 1000

static json_object *parameters_of(const Option *option, Options *options)
{
    return option->group & (OPTIONS_FILTER | OPTIONS_FLEET) ? options->filter : options->start;
}

static int take_flag(const Option *option, Options *options, const char *text, Error *error)
{
    *(bool *)((char *)options + option->offset) = true;
    return 0;
}

static int take_nothing(const Option *option, Options *options, const char *text, Error *error)
{
    return 0;
}

static int take_sort_order(const Option *option, Options *options, const char *text, Error *error)
{
    options->implied_sort = option->key;
    return 0;
}

static int take_text(const Option *option, Options *options, const char *text, Error *error)
{
    *(const char **)((char *)options + option->offset) = text;
    return *text ? 0 : error_set(error, -EINVAL, "the value is empty");
}

static int take_word(const Option *option, Options *options, const char *text, Error *error)
{
    VECTOR_PUSH((Words *)((char *)options + option->offset), text);
    return *skip_spaces(text) ? 0 : error_set(error, -EINVAL, "the value is empty");
}

static int take_length(const Option *option, Options *options, const char *text, Error *error)
{
    return parse_duration(text, (uint64_t *)((char *)options + option->offset), error);
}

static int parse_duration_or_zero(const char *text, uint64_t *ret, Error *error)
{
    const char *rest = skip_spaces(text);
    double value;

    *ret = 0;
    int r = parse_duration(text, ret, error);
    return r == -ERANGE && parse_decimal_prefix(&rest, &value) == 0 && value == 0 ? 0 : r;
}

static int take_from(const Option *option, Options *options, const char *text, Error *error)
{
    return parse_duration_or_zero(text, &options->query.from_usec, error);
}

static int take_delay(const Option *option, Options *options, const char *text, Error *error)
{
    uint64_t usec;

    int r = parse_duration_or_zero(text, &usec, error);
    if (r == 0)
        json_set_integer(options->start, option->key, usec);
    return r;
}

static int take_frames(const Option *option, Options *options, const char *text, Error *error)
{
    static const char *const names[] = {
        [FRAMES_ALL] = "all", [FRAMES_NATIVE] = "native", [FRAMES_SCRIPT] = "script"
    };

    ARRAY_FOREACH(name, names)
        if (strcasecmp(*name, text) == 0) {
            options->query.frames = (FrameChoice)(name - names);
            return 0;
        }
    return error_set(error, -EINVAL, "'%s' is not all, native or script", text);
}

static int take_percent(const Option *option, Options *options, const char *text, Error *error)
{
    const char *rest = skip_spaces(text);

    if (parse_decimal_prefix(&rest, (double *)((char *)options + option->offset)) < 0 ||
        *skip_spaces(rest + (*rest == '%')))
        return error_set(error, -EINVAL, "'%s' is not a percentage, such as 5 or 0.5%%", text);
    return 0;
}

static int take_view(const Option *option, Options *options, const char *text, Error *error)
{
    options->has_several_views |= options->view && options->view != option->view;
    options->view = option->view;
    /* A view's option can also have a value, such as the function of --callers. */
    return option->offset && text ? take_text(option, options, text, error) : 0;
}

/* A bare --tree leaves the direction alone, so --bottom-up can come before or after it. */
static int take_tree(const Option *option, Options *options, const char *text, Error *error)
{
    const char *direction = text ?: option->key;

    if (direction && strcasecmp(direction, "top-down") != 0 &&
        strcasecmp(direction, "bottom-up") != 0)
        return error_set(error, -EINVAL, "'%s' is neither top-down nor bottom-up", text);
    if (direction)
        options->view_spec.is_bottom_up = strcasecmp(direction, "bottom-up") == 0;
    return take_view(option, options, text, error);
}

static int take_versus(const Option *option, Options *options, const char *text, Error *error)
{
    if (options->base_filter)
        return error_set(error, -EINVAL, "it is given twice");
    options_join_inputs(options);
    options->base_filter = TAKE_VALUE(options->filter, json_new_object());
    options->base_arguments = TAKE_VALUE(options->arguments, (Words){});
    return 0;
}

static int parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *ret, Error *error)
{
    int r = parse_unsigned(text, max, ret);

    if (r == -ERANGE)
        return error_set(error, r, "%s is too large: the limit is %" PRIu64, text, max);
    if (r < 0 || *ret < min)
        return error_set(error, -EINVAL, "'%s' is not a whole number%s", text,
                         min > 0 ? " above zero" : "");
    return 0;
}

static int take_number(const Option *option, Options *options, const char *text, Error *error)
{
    uint64_t value = 0;

    int r = parse_number(text, 1, option->max, &value, error);
    if (r == 0)
        json_set_integer(options->start, option->key, value);
    return r;
}

static int take_frequency(const Option *option, Options *options, const char *text, Error *error)
{
    if (strcasecmp(text, "max") == 0)
        return error_set(error, -EINVAL, "give a number; the highest is %d", LIMIT_FREQUENCY);
    return take_number(option, options, text, error);
}

static int take_limit(const Option *option, Options *options, const char *text, Error *error)
{
    return parse_number(text, 0, UINT32_MAX, &options->view_spec.limit, error);
}

static int take_gcc_version(const Option *option, Options *options, const char *text, Error *error)
{
    _cleanup_free_ char *major = MUST(strndup(text, strcspn(text, ".")));

    return parse_number(major, 1, UINT32_MAX, &options->gcc_version, error);
}

static int take_events(const Option *option, Options *options, const char *text, Error *error)
{
    const char *earlier = json_get_text(options->start, "events", NULL);
    _cleanup_free_ char *all = must_asprintf("%s%s%s", earlier ?: "", earlier ? "," : "", text);
    _cleanup_vector_ EventList list = {};

    if (perf_tracepoint_equivalent(text))
        return error_set(error, -EINVAL,
                         "tracepoints can reveal the kernel's addresses, and are refused; %s",
                         perf_tracepoint_equivalent(text));

    int r = event_list_parse(all, &list, error);
    if (r == 0)
        json_set_text(options->start, "events", all);
    return r;
}

static int take_switch(const Option *option, Options *options, const char *text, Error *error)
{
    json_set_boolean(parameters_of(option, options), option->key, true);
    return 0;
}

static int take_name(const Option *option, Options *options, const char *text, Error *error)
{
    json_set_text(parameters_of(option, options), option->key, text);
    return *text ? 0 : error_set(error, -EINVAL, "the value is empty");
}

static int take_cpus(const Option *option, Options *options, const char *text, Error *error)
{
    _cleanup_vector_ IdVector cpus = {};

    if (parse_cpu_list(text, &cpus) < 0)
        return error_set(error, -EINVAL, "'%s' is not a list of CPUs, such as 0-3,8", text);
    return (option->key ? take_name : take_text)(option, options, text, error);
}

/* The first thread also stands for its process, unless --pid names that. */
static int take_threads(const Option *option, Options *options, const char *text, Error *error)
{
    _cleanup_free_ char *copy = must_strdup(text);
    json_object *threads = json_get(options->start, "threads", json_type_array);

    if (!threads)
        json_set(options->start, "threads", threads = json_new_array());

    for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
        uint64_t tid;

        int r = parse_number(word, 1, INT32_MAX, &tid, error);
        if (r < 0)
            return r;
        json_append(threads, MUST(json_object_new_uint64(tid)));
        if (!json_get_integer(options->start, "pid"))
            json_set_integer(options->start, "pid", tid);
    }
    return 0;
}

/* Only we can tell where a relative directory is. */
static int take_cgroup(const Option *option, Options *options, const char *text, Error *error)
{
    struct statfs system;
    _cleanup_free_ char *directory =
        statfs(text, &system) == 0 && system.f_type == CGROUP2_SUPER_MAGIC ? realpath(text, NULL)
                                                                           : NULL;

    return take_name(option, options, directory ?: text, error);
}

static int take_retries(const Option *option, Options *options, const char *text, Error *error)
{
    return parse_number(text, 0, RETRIES_MAX, &options->retries, error);
}

static int take_count(const Option *option, Options *options, const char *text, Error *error)
{
    return parse_number(text, 1, option->max, (uint64_t *)((char *)options + option->offset),
                        error);
}

static int take_turns(const Option *option, Options *options, const char *text, Error *error)
{
    if (strcasecmp(text, "slices") != 0 && strcasecmp(text, "runs") != 0)
        return error_set(error, -EINVAL, "'%s' is neither slices nor runs", text);

    options->benchmark.turns = strcasecmp(text, "slices") == 0 ? TURNS_SLICES : TURNS_RUNS;
    return 0;
}

static int take_call_graph(const Option *option, Options *options, const char *text, Error *error)
{
    static const char *const modes[] = { "dwarf", "fp", "none" };
    const char *name = skip_spaces(text ?: "dwarf");
    size_t length = strcspn(name, ", ");
    const char *rest = skip_spaces(name + length);
    uint64_t bytes = 0;

    ARRAY_FOREACH(mode, modes) {
        if (strlen(*mode) != length || strncasecmp(*mode, name, length) != 0)
            continue;
        if (*rest && (mode != modes || *rest != ',' || parse_size(rest + 1, &bytes) < 0 || !bytes))
            break;

        if (bytes > LIMIT_STACK_BYTES)
            return error_set(error, -ERANGE, "the stack size is too large: the limit is %d bytes",
                             LIMIT_STACK_BYTES);
        if (text || !json_get_text(options->start, "callGraph", NULL)) {
            json_set_text(options->start, "callGraph", *mode);
            json_set(options->start, "stackBytes", NULL);
        }
        if (bytes)
            json_set_integer(options->start, "stackBytes", bytes);
        return 0;
    }
    return error_set(error, -EINVAL, "'%s' is not one of dwarf, dwarf,BYTES, fp and none%s", name,
                     strcasecmp(name, "lbr") == 0 ? "; -b records branches" : "");
}

static int take_branches(const Option *option, Options *options, const char *text, Error *error)
{
    static const char *const kinds[] = { "auto", "hardware", "emulated" };

    ARRAY_FOREACH(kind, kinds)
        if (strcasecmp(*kind, text ?: "auto") == 0) {
            json_set_text(options->start, "branches", *kind);
            return 0;
        }
    return error_set(error, -EINVAL, "'%s' is neither hardware nor emulated", text);
}

static int take_duration(const Option *option, Options *options, const char *text, Error *error)
{
    uint64_t usec;

    int r = parse_duration(text, &usec, error);
    if (r == 0)
        json_set_integer(options->start, option->key, usec);
    return r;
}

static int take_timestamp(const Option *option, Options *options, const char *text, Error *error)
{
    uint64_t usec;

    int r = parse_timestamp(text, realtime_usec(), &usec, error);
    if (r == 0)
        json_set_integer(options->filter, option->key, MAX(usec, 1));
    return r;
}

static char *trimmed(const char *start, const char *end)
{
    start += MIN(strspn(start, " \t"), (size_t)(end - start));
    while (end > start && strchr(" \t\r\n", end[-1]))
        end--;
    return MUST(strndup(start, end - start));
}

static int take_label(const Option *option, Options *options, const char *text, Error *error)
{
    json_object *parameters = parameters_of(option, options);
    const char *equals = strchr(text, '=');

    if (!equals)
        return error_set(error, -EINVAL, "'%s' is not of the form NAME=VALUE", text);
    if (!json_get(parameters, "labels", json_type_object))
        json_set(parameters, "labels", json_new_object());

    json_object *labels = json_get(parameters, "labels", json_type_object);
    _cleanup_free_ char *name = trimmed(text, equals);
    _cleanup_free_ char *typed = trimmed(equals + 1, equals + strlen(equals));
    _cleanup_free_ char *masked = mask_label(name, typed);

    /* A filter is not masked, or it would find the recordings of other values too. */
    const char *value = parameters == options->filter ? typed : masked;
    if (!streq(typed, masked))
        log_warning("the label %s looks like a credential, so new recordings have it as '%s'", name,
                    masked);

    if (!streq(json_get_text(labels, name, value), value))
        return error_set(error, -EINVAL, "'%s' is given twice, with different values", name);

    json_set(labels, name, MUST(json_object_new_string(value)));
    return labels_check(labels, error);
}

/* As perf does, this takes a bare number for milliseconds. */
static int take_milliseconds(const Option *option, Options *options, const char *text, Error *error)
{
    _cleanup_free_ char *with_unit =
        must_asprintf("%s%s", text, text[strspn(text, "0123456789.")] ? "" : "ms");

    return take_duration(option, options, with_unit, error);
}

static int parse_user(const char *text, uint64_t *ret, Error *error)
{
    const struct passwd *user = getpwnam(text);

    if (user)
        *ret = user->pw_uid;
    else if (parse_unsigned(text, UINT32_MAX, ret) < 0)
        return error_set(error, -EINVAL, "'%s' is neither a user's name nor a uid", text);
    return 0;
}

static int take_user(const Option *option, Options *options, const char *text, Error *error)
{
    uint64_t uid = 0;

    int r = parse_user(text, &uid, error);
    if (r == 0)
        json_set_integer(options->filter, "owner", uid);
    return r;
}

static int take_uid(const Option *option, Options *options, const char *text, Error *error)
{
    uint64_t uid = 0;

    int r = parse_user(text, &uid, error);
    options->query.has_uid = true;
    options->query.uid = (uint32_t)uid;
    return r;
}

#define FLAG(member) .take = take_flag, .offset = offsetof(Options, member)
#define TEXT(member) .take = take_text, .offset = offsetof(Options, member)
#define WORDS(member) .take = take_word, .offset = offsetof(Options, member)
#define LENGTH(member) .take = take_length, .offset = offsetof(Options, member)
#define PERCENT(member) .take = take_percent, .offset = offsetof(Options, member)
#define COUNT(member, limit) .take = take_count, .offset = offsetof(Options, member), .max = (limit)
#define VIEW(name) .take = take_view, .view = &(name)
#define NUMBER(parameter, limit) .take = take_number, .key = (parameter), .max = (limit)

/* clang-format off */
static const Option table[] = {
    { OPTIONS_SCOPE, 'p', "pid", "PID", "a running process, with its threads and descendants", NUMBER("pid", INT32_MAX) },
    { OPTIONS_SCOPE, 't', "tid", "LIST", "only these threads of one running process, such as 4322,4325", .take = take_threads },
    { OPTIONS_SCOPE, 'a', "all", NULL, "the whole machine (administrators only)", .take = take_switch, .key = "all" },
    { OPTIONS_SCOPE, 'C', "cpu", "LIST", "everything on these CPUs, such as 0-3,8 (administrators only)", .take = take_cpus, .key = "cpus" },
    { OPTIONS_SCOPE, 0, "cgroup", "PATH", "a cgroup and its descendants, by directory or name (administrators only)", .take = take_cgroup, .key = "cgroup" },
    { OPTIONS_SCOPE, 0, "unit", "NAME", "a running systemd unit (administrators only)", .take = take_name, .key = "unit" },
    { OPTIONS_STAT, 'e', "event", "EVENTS", "what to count; see 'profctl events --help'", .take = take_events },
    { OPTIONS_STAT, 0, "per-cpu", NULL, "print each CPU's counts separately", .take = take_switch, .key = "perCpu" },
    { OPTIONS_STAT, 0, "interval", "TIME", "also print the counts of each interval of this length, such as 1s", .take = take_duration, .key = "intervalUsec" },
    { OPTIONS_STAT, 'I', NULL, "MS", "like --interval, but in milliseconds", .take = take_milliseconds, .key = "intervalUsec" },
    { OPTIONS_STAT, 'r', "repeat", "N", "run the command N times, and print the means", COUNT(repeats, REPEATS_MAX) },
    { OPTIONS_STAT, 'o', "output", "FILE", "print the counts to FILE instead of standard error", TEXT(output) },
    { OPTIONS_SAMPLING, 'F', "freq", "HZ", "samples per second (default: 999, or 199 with --heap or --syscalls)", .take = take_frequency, .key = "frequency", .max = LIMIT_FREQUENCY },
    { OPTIONS_SAMPLING, 'c', "count", "PERIOD", "sample every PERIOD events, or nanoseconds of a clock", NUMBER("period", INT64_MAX - 1) },
    { OPTIONS_SAMPLING, 'e', "event", "EVENTS", "what to sample (default: cycles if available, otherwise cpu-clock)", .take = take_events },
    { OPTIONS_SAMPLING, 0, "call-graph", "MODE", "how to unwind stacks: dwarf[,BYTES], fp or none (default: dwarf,256K)", .take = take_call_graph },
    { OPTIONS_SAMPLING, 'g', NULL, NULL, "record stacks, which is the default", .take = take_call_graph },
    { OPTIONS_SAMPLING, 'b', "branches", "[=KIND]", "record branch stacks too: hardware (default if available) or emulated", .take = take_branches },
    { OPTIONS_SAMPLING, 0, "off-cpu", NULL, "also record where threads wait, for a profile of wall time", .take = take_switch, .key = "offCpu" },
    { OPTIONS_SAMPLING, 0, "no-command-lines", NULL, "do not store each process's arguments", .take = take_switch, .key = "noCommandLines" },
    { OPTIONS_SAMPLING, 0, "syscalls", NULL, "also count system calls, and sample their stacks", .take = take_switch, .key = "syscalls" },
    { OPTIONS_RECORD, 0, "heap", NULL, "also sample allocations, to find the peak and the leaks", .take = take_switch, .key = "heap" },
    { OPTIONS_SCOPE, 0, "delay", "TIME", "start with a pause of this length, such as 5s", .take = take_delay, .key = "delayUsec" },
    { OPTIONS_SCOPE, 0, "duration", "TIME", "end the recording after TIME, such as 90s", .take = take_duration, .key = "durationUsec" },
    { OPTIONS_SCOPE, 0, "label", "NAME=VALUE", "label the recording; can be repeated", .take = take_label },
    { OPTIONS_SCOPE, 0, "id-file", "FILE", "write the recording's id to FILE", TEXT(id_file) },
    { OPTIONS_RECORD, 'o', "output", "FILE", "also save the recording as FILE", TEXT(output) },
    { OPTIONS_RECORD | OPTIONS_STAT, 0, "keep-going", NULL, "run the command even if profiling cannot start", FLAG(keep_going) },
    { OPTIONS_RECORD | OPTIONS_STAT, 0, "require-profile", NULL, "exit with 125 if the command succeeds but its recording is incomplete", FLAG(require_profile) },
    { OPTIONS_RECORD, 'q', "quiet", NULL, "print no summary", FLAG(quiet) },
    { OPTIONS_REPORT, 0, "by", "KEY", "print one row for each KEY, as listed above (default: function)", TEXT(by) },
    { OPTIONS_REPORT, 0, "tree", "[=DIRECTION]", "show the call tree, top-down or bottom-up (default: top-down)", .take = take_tree, .view = &view_tree },
    { OPTIONS_REPORT, 0, "bottom-up", NULL, "the same as --tree=bottom-up", .take = take_tree, .view = &view_tree, .key = "bottom-up" },
    { OPTIONS_REPORT, 0, "callers", "FUNCTION", "show the callers and callees of FUNCTION", VIEW(view_callers), .offset = offsetof(Options, view_spec.function) },
    { OPTIONS_REPORT, 0, "timeline", NULL, "show a build's processes, its parallelism and its longest steps", VIEW(view_timeline) },
    { OPTIONS_REPORT, 0, "min-percent", "N", "hide rows whose total is below N% (default: 0.5 in a tree, otherwise 0)", PERCENT(view_spec.min_percent) },
    { OPTIONS_DIFF, 0, "vs", NULL, "separates the baseline's selection from the one to compare with it", .take = take_versus },
    { OPTIONS_DIFF, 0, "by", "KEY", "compare by function (default), object, process, host or label:NAME", TEXT(by) },
    { OPTIONS_DIFF, 0, "ratio", NULL, "show and sort by the ratio instead of the difference", FLAG(view_spec.shows_ratio) },
    { OPTIONS_DIFF, 0, "mean", NULL, "average each side's recordings, even if their commands differ", FLAG(mean) },
    { OPTIONS_DIFF, 0, "normalize", NULL, "compare shares, as if both sides had the same total", FLAG(normalize) },
    { OPTIONS_DIFF, 0, "fail-above", "PERCENT", "exit with 1 if the total or a row grew by more than PERCENT; see above", PERCENT(fail_above) },
    { OPTIONS_DIFF, 0, "format", "FORMAT", "text (default), or html for a differential flame graph", TEXT(format) },
    { OPTIONS_DIFF, 'o', "output", "FILE", "write the page of --format html to FILE", TEXT(output) },
    { OPTIONS_ANNOTATE, 0, "full", NULL, "also show lines and instructions that are far from any sample", FLAG(view_spec.shows_all_code) },
    { OPTIONS_EXPORT, 0, "format", "FORMAT", "one of the formats listed above", TEXT(format) },
    { OPTIONS_VIEW, 'o', "output", "FILE", "write the page to FILE (default: a new private directory in $TMPDIR)", TEXT(output) },
    { OPTIONS_VIEW | OPTIONS_EXPORT, 0, "sources", NULL, "put the source lines near samples into the page; the next two imply it", FLAG(with_sources) },
    { OPTIONS_ANNOTATE | OPTIONS_VIEW | OPTIONS_EXPORT, 0, "source-map", "OLD=NEW", "replace the prefix OLD of source paths with NEW; can be repeated", WORDS(view_spec.sources.maps) },
    { OPTIONS_ANNOTATE | OPTIONS_VIEW | OPTIONS_EXPORT, 0, "source-dir", "DIR", "look for sources in DIR, matching the last components of their paths", WORDS(view_spec.sources.directories) },
    { OPTIONS_TOP, 0, "interval", "TIME", "redraw this often (default: 1s)", LENGTH(interval_usec) },
    { OPTIONS_TOP, 0, "window", "TIME", "show the samples of the last TIME (default: 5s)", LENGTH(window_usec) },
    { OPTIONS_REPORT | OPTIONS_DIFF, 0, "sort", "COLUMN", "sort by self or total (default: self)", TEXT(sort) },
    { OPTIONS_REPORT | OPTIONS_DIFF, 0, "limit", "N", "print at most N rows; 0 is all (default: 30 for a table on a terminal)", .take = take_limit },
    { OPTIONS_EXPORT | OPTIONS_VIEW, 0, "by", "KEY", "group stacks by host, or by a label's value with label:NAME", TEXT(by) },
    { OPTIONS_EXPORT, 0, "gcc-version", "N", "the GCC version that will read the profile (default: that of $CC or gcc)", .take = take_gcc_version },
    { OPTIONS_EXPORT, 0, "kallsyms", "FILE", "also write the kernel's symbols to FILE, for 'perf report --kallsyms'", TEXT(kallsyms) },
    { OPTIONS_EXPORT, 'o', "output", "FILE", "write to FILE", TEXT(output) },
    { OPTIONS_IMPORT, 0, "binary", "ELF", "a copy of a program or library that ran; can be repeated", WORDS(query.binaries) },
    { OPTIONS_IMPORT, 0, "kallsyms", "FILE", "a copy of the recorded kernel's /proc/kallsyms", TEXT(kallsyms) },
    { OPTIONS_IMPORT, 'o', "output", "FILE", "write the recording to FILE", TEXT(output) },
    { OPTIONS_PGO_OPTIMIZE, 0, "build", "CMD", "builds everything, with $CFLAGS, $CXXFLAGS and $LDFLAGS", TEXT(project.build) },
    { OPTIONS_PGO_OPTIMIZE, 0, "train", "CMD", "runs a typical workload", TEXT(project.train) },
    { OPTIONS_PGO_OPTIMIZE, 0, "test", "CMD", "must pass for a build to be recommended", TEXT(project.test) },
    { OPTIONS_PGO_OPTIMIZE, 0, "bench", "CMD", "the workload to time (default: that of --train)", TEXT(project.bench) },
    { OPTIONS_PGO_OPTIMIZE, 'o', "output", "DIR", "leave the result and the logs in DIR", TEXT(output) },
    { OPTIONS_PGO_TRAIN, 'o', "output", "PROFILE", "write the profile to this file", TEXT(output) },
    { OPTIONS_PGO_TRAIN | OPTIONS_PGO_OPTIMIZE, 0, "min-samples", "N", "the samples that are needed (default: 10000, or 1000 from recordings)", COUNT(train.min_samples, UINT32_MAX) },
    { OPTIONS_PGO_TRAIN | OPTIONS_PGO_OPTIMIZE, 0, "max-time", "TIME", "fail if the training would have to be repeated for longer (default: 10m)", LENGTH(train.max_usec) },
    { OPTIONS_PGO_TRAIN, 0, "binary", "ELF", "only this program or library, wherever it is; can be repeated", WORDS(query.binaries) },
    { OPTIONS_PGO_FLAGS | OPTIONS_PGO_OPTIMIZE, 0, "cc", "CC", "the compiler of the build (default: $CC, or cc)", TEXT(compiler) },
    { OPTIONS_PGO_FLAGS, 'o', "output", "DIR", "put the converted profile into DIR (default: ~/.cache/profd/pgo)", TEXT(output) },
    { OPTIONS_PGO_FLAGS, 0, "training", NULL, "print the flags of a build that is to be trained", FLAG(for_training) },
    { OPTIONS_PGO_FLAGS, 'q', "quiet", NULL, "print no notes or advice", FLAG(quiet) },
    { OPTIONS_PGO_CHECK, 0, "min-matched", "PERCENT", "the profile is stale if less of its counts match (default: 80)", PERCENT(min_matched) },
    { OPTIONS_PGO_TRAIN | OPTIONS_PGO_FLAGS | OPTIONS_PGO_CHECK | OPTIONS_PGO_OPTIMIZE, 0, "source-dir", "DIR", "the top of the source tree (default: the working directory)", TEXT(train.source_directory) },
    { OPTIONS_PGO_SHOW, 0, "limit", "N", "print at most N functions; 0 is all (default: 20, or all in JSON)", .take = take_limit },
    { OPTIONS_BENCH, 0, "rounds", "N", "time each command N times (default: until precise, or for 30s)", COUNT(benchmark.rounds, BENCHMARK_ROUNDS_MAX) },
    { OPTIONS_BENCH, 0, "turns", "KIND", "slices, in which runs overlap, or runs (default: slices unless files are written)", .take = take_turns },
    { OPTIONS_BENCH, 'C', "cpu", "LIST", "time on these CPUs, such as 0-3 (default: one)", .take = take_cpus, .offset = offsetof(Options, benchmark.cpus) },
    { OPTIONS_INPUT | OPTIONS_IMPORT, 'i', "input", "FILE", "read FILE, as if it were given as an argument", WORDS(inputs) },
    { OPTIONS_INPUT, 'e', "event", "EVENT", "the event to show (default: the first); report also takes a list or 'all'", TEXT(query.event) },
    { OPTIONS_INPUT, 0, "off-cpu", NULL, "show wall time, and fail unless the recording was made with --off-cpu", FLAG(off_cpu) },
    { OPTIONS_INPUT, 0, "process", "LIST", "only the samples of these processes, by name or pid", WORDS(query.processes) },
    { OPTIONS_INPUT, 'p', "pid", "LIST", "an alias for --process", WORDS(query.processes) },
    { OPTIONS_INPUT, 0, "thread", "LIST", "only the samples of these threads, by name or tid", WORDS(query.threads) },
    { OPTIONS_INPUT, 'C', "cpu", "LIST", "only the samples of these CPUs, such as 0-3,8", .take = take_cpus, .offset = offsetof(Options, query.cpus) },
    { OPTIONS_INPUT, 0, "binary", "ELF", "only the samples in this program or library; can be repeated", WORDS(query.binaries) },
    { OPTIONS_INPUT, 0, "function", "NAME", "only the samples with this function on the stack; can be repeated", WORDS(query.functions) },
    { OPTIONS_INPUT, 0, "from", "TIME", "only the samples from this long after the start, such as 1.5s", .take = take_from },
    { OPTIONS_INPUT, 0, "to", "TIME", "only the samples up to this long after the start", LENGTH(query.to_usec) },
    { OPTIONS_INPUT, 0, "uid", "USER", "only the samples of this user's processes", .take = take_uid },
    { OPTIONS_INPUT, 0, "unit", "NAME", "only the samples of this systemd unit or slice", TEXT(query.unit) },
    { OPTIONS_INPUT, 0, "cgroup", "PATH", "only the samples of this cgroup and those below it", TEXT(query.cgroup) },
    { OPTIONS_INPUT, 0, "idle", NULL, "also the samples of CPUs that were idle", FLAG(query.keeps_idle) },
    { OPTIONS_NAMES, 0, "inline", NULL, "show inlined calls as frames, where there is debug info", FLAG(query.shows_inlined) },
    { OPTIONS_NAMES, 0, "fold-kernel", NULL, "count the time in the kernel as that of the function that entered it", FLAG(query.folds_kernel) },
    { OPTIONS_REPORT | OPTIONS_DIFF | OPTIONS_ANNOTATE | OPTIONS_TOP, 0, "full-names", NULL, "show template arguments and parameters, as JSON and exports do", FLAG(query.shows_full_names) },
    { OPTIONS_NAMES, 0, "frames", "KIND", "of Python and Perl, show 'all' frames (default), only 'script' or only 'native' ones", .take = take_frames },
    { OPTIONS_NAMES | OPTIONS_PGO_TRAIN | OPTIONS_PGO_CHECK, 0, "debug-dir", "DIR", "also look for binaries and debug files below DIR; can be repeated", WORDS(query.debug_directories) },
    { OPTIONS_NAMES, 0, "debuginfod-timeout", "TIME", "time limit for all downloads (default: 30s, or 3s without a response)", LENGTH(query.debuginfod_usec) },
    { OPTIONS_FILTER, 0, "always-on", NULL, "the recordings (slices) of always-on profiling (administrators only)", .take = take_switch, .key = "alwaysOn" },
    { OPTIONS_FILTER, 0, "label", "NAME=VALUE", "recordings with this label; if repeated, all labels must match", .take = take_label },
    { OPTIONS_FILTER, 0, "since", "TIME", "recordings that ran since TIME, such as '2 hours'", .take = take_timestamp, .key = "sinceUsec" },
    { OPTIONS_FILTER, 0, "until", "TIME", "recordings that started by TIME, such as '2026-12-25 14:00'", .take = take_timestamp, .key = "untilUsec" },
    { OPTIONS_FILTER, 0, "user", "USER", "this user's recordings; only administrators can name another user", .take = take_user },
    { OPTIONS_LIST, 0, "by", "KEY", "print totals by host, or by a label's value with label:NAME", TEXT(by) },
    { OPTIONS_FLEET, 0, "fleet", "URL", "read the recordings that were pushed to this ClickHouse server", TEXT(query.fleet.url) },
    { OPTIONS_FLEET, 0, "host", "NAME", "with --fleet, only the recordings of this host", .take = take_name, .key = "host" },
    { OPTIONS_PUSH, 0, "fleet", "URL", "the ClickHouse server; can end in ?database=NAME (default: profd)", TEXT(query.fleet.url) },
    { OPTIONS_PUSH, 0, "retries", "N", "retry a failed request up to N times (default: 5)", .take = take_retries },
    { OPTIONS_FLEET | OPTIONS_PUSH, 0, "credentials", "FILE", "a netrc file (default: $PROFD_FLEET_USER and $PROFD_FLEET_PASSWORD)", TEXT(query.fleet.credentials) },
    { OPTIONS_SCHEMA, 0, "cluster", "NAME", "also create Distributed tables over this ClickHouse cluster", TEXT(cluster) },
    { OPTIONS_SCHEMA, 0, "database", "NAME", "create the tables in this database (default: profd)", TEXT(database) },
    { OPTIONS_STATUS, 0, "prometheus", NULL, "print the daemon's metrics in Prometheus's text format", FLAG(prometheus) },
    { OPTIONS_JSON, 0, "json", NULL, "print JSON", FLAG(json) },
    { OPTIONS_GLOBAL, 0, "socket", "PATH", "profd's socket (default: $PROFD_SOCKET, or " DEFAULT_SOCKET_PATH ")", TEXT(socket) },
    { OPTIONS_GLOBAL, 'h', "help", NULL, "print this help", FLAG(help) },
    { OPTIONS_GLOBAL, 0, "version", NULL, "print the version", FLAG(version) },

    { OPTIONS_REPORT, 'g', NULL, NULL, NULL, .take = take_tree, .view = &view_tree },
    { OPTIONS_REPORT, 0, "children", NULL, NULL, .take = take_sort_order, .key = "total" },
    { OPTIONS_REPORT, 0, "no-children", NULL, NULL, .take = take_sort_order, .key = "self" },
    { OPTIONS_REPORT, 'n', "show-nr-samples", NULL, NULL, .take = take_nothing },
    { OPTIONS_REPORT, 0, "percent-limit", "N", NULL, PERCENT(view_spec.min_percent) },
    { OPTIONS_REPORT | OPTIONS_ANNOTATE | OPTIONS_DIFF, 0, "stdio", NULL, NULL, .take = take_nothing },
    { OPTIONS_INPUT, 0, "tid", "LIST", NULL, WORDS(query.threads) },
};
/* clang-format on */

const OptionTable option_table = { table, ELEMENTSOF(table) };
