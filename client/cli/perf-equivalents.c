/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/cli/perf-equivalents.h"

typedef struct Equivalent {
    const char *spellings; /* separated by spaces */
    const char *advice;
    OptionGroup groups; /* of the commands in which an option has this meaning */
} Equivalent;

#define NOT_NEEDED "leave it out, as "
#define CALL_GRAPH_ADVICE "use --tree, --bottom-up, or neither for a plain table"

/* clang-format off */
static const Equivalent commands[] = {
    { "archive buildid-cache", .advice = "use 'export --format profd', whose file has all names" },
    { "buildid-list", .advice = "use 'report --by object --json'" },
    { "data inject", .advice = "use 'import' and 'export'" },
    { "evlist", .advice = "use 'show'" },
    { "ftrace trace", .advice = "use 'record --syscalls', and then 'report --by syscall'" },
    { "kmem mem", .advice = "use 'record --heap' for allocations" },
    { "lock sched", .advice = "use 'record --off-cpu', and then 'report' or 'report --by waker'" },
    { "c2c probe", .advice = "profctl has nothing like it, as it records no data addresses or probes" },
    { "timechart", .advice = "use 'view' or 'report --timeline'" },
};

/* The first row that fits is taken. */
static const Equivalent options[] = {
    { "-d --delay", "use --interval", OPTIONS_TOP },
    { "-K -U --hide_kernel_symbols --hide_user_symbols", "use --fold-kernel, or -e with :u or :k", OPTIONS_TOP },
    { "--stdio --tui", "use 'profctl start' and 'profctl report' for text", OPTIONS_TOP },
    { "--per-thread", "use 'record', and then 'report --by thread'", OPTIONS_SCOPE },
    { "-c --compute", "use --ratio or --normalize", OPTIONS_DIFF },
    { "-v --verbose", "set PROFD_LOG_LEVEL=debug", OPTIONS_GLOBAL },
    { "-q --quiet", "set PROFD_LOG_LEVEL=error", OPTIONS_GLOBAL },
    { "-n --null", "use -e task-clock, or 'profctl bench' to compare times", OPTIONS_STAT },
    { "-d --detailed", "use -e L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses", OPTIONS_STAT },
    { "-x --field-separator -j --json-output", "use --json", OPTIONS_STAT },
    { "-A --no-aggr --per-core", "use --per-cpu", OPTIONS_STAT },
    { "--interval-print", "use --interval", OPTIONS_STAT },
    { "-M --metrics --topdown", "name the events with -e; known ratios are printed beside them", OPTIONS_STAT },
    { "-B --big-num", NOT_NEEDED "counts have thousands separators", OPTIONS_STAT },
    { "--all-cpus", "use --all", OPTIONS_SCOPE },
    { "-G", "use --cgroup", OPTIONS_SCOPE },
    { "-D", "use --delay, with a unit such as 500ms", OPTIONS_SCOPE },
    { "--timeout", "use --duration, with a unit such as 500ms", OPTIONS_SCOPE },
    { "-u --uid", "use --all, and then 'report --uid'", OPTIONS_SCOPE },
    { "--all-user", "put :u after each event, as in -e cycles:u", OPTIONS_SCOPE },
    { "--all-kernel", "put :k after each event, as in -e cycles:k", OPTIONS_SCOPE },
    { "-i --no-inherit", "descendants are always included; 'report --process' leaves them out", OPTIONS_SCOPE },
    { "-j --branch-filter --branch-any", "use -b", OPTIONS_SAMPLING },
    { "--switch-events", "use --off-cpu", OPTIONS_SAMPLING },
    { "-m --mmap-pages", NOT_NEEDED "profd sizes the buffers", OPTIONS_SAMPLING },
    { "-z --compression-level", NOT_NEEDED "recordings are always compressed", OPTIONS_SAMPLING },
    { "-s --stat -T --timestamp -P --period --sample-cpu -k --clockid", NOT_NEEDED "each sample has its thread, time, CPU and weight", OPTIONS_SAMPLING },
    { "-B --no-buildid -N --no-buildid-cache", NOT_NEEDED "there is no cache of binaries", OPTIONS_SAMPLING },
    { "-d --data", "data addresses are not recorded; --heap samples allocations", OPTIONS_SAMPLING },
    { "-g --call-graph -G --inverted", CALL_GRAPH_ADVICE, OPTIONS_REPORT },
    { "-s -F --fields", "use --by for the rows, and --json to pick columns", OPTIONS_REPORT },
    { "--group", "use --event all", OPTIONS_REPORT },
    { "--show-total-period", "use --json, whose rows have their weights", OPTIONS_REPORT },
    { "-D --dump-raw-trace", "use 'profctl script' or 'profctl sql'", OPTIONS_INPUT },
    { "--max-stack", "stacks are read whole; --min-percent and --fold-kernel shorten a tree", OPTIONS_INPUT },
    { "--kallsyms", "give it to 'profctl import'; a recording has the kernel's names", OPTIONS_INPUT },
    { "--hierarchy", "use --tree", OPTIONS_REPORT },
    { "--tui --gtk", "use 'profctl view'", OPTIONS_REPORT | OPTIONS_ANNOTATE },
    { "-t --field-separator", "use --json", OPTIONS_REPORT | OPTIONS_DIFF },
    { "--stdio2", NOT_NEEDED "source and instructions are both printed", OPTIONS_ANNOTATE },
    { "-s --symbol", "give the function as the first argument", OPTIONS_ANNOTATE },
    { "-l --print-line --source", NOT_NEEDED "source lines are shown if they are found", OPTIONS_ANNOTATE },
    { "-F --fields --ns -G --hide-call-graph -s --script", "the form is fixed, and 'profctl sql' gives any other", OPTIONS_SCRIPT },
    { "-c --comms", "use --process or --thread", OPTIONS_INPUT },
    { "-d --dsos", "use --binary", OPTIONS_INPUT },
    { "-S --symbols --symbol-filter", "use --function", OPTIONS_INPUT },
    { "--time", "use --from and --to", OPTIONS_INPUT },
    { "--symfs -k --vmlinux", "use --debug-dir", OPTIONS_INPUT },
    { "--header --header-only -I --show-info", "use 'profctl show'", OPTIONS_INPUT },
    { "-f --force", NOT_NEEDED "any readable file is read", OPTIONS_INPUT },
    { "--no-demangle", "names are always demangled; --full-names shows them whole", OPTIONS_INPUT },
    { "--no-inline --demangle", NOT_NEEDED "that is the default", OPTIONS_INPUT },
};

static const Equivalent sort_keys[] = {
    { "comm", .advice = "use --by process or --by thread-name" },
    { "pid tid", .advice = "use --by thread" },
    { "dso", .advice = "use --by object" },
    { "sym symbol", .advice = "use --by function" },
    { "srcline srcfile", .advice = "use --by line" },
    { "cpu", .advice = "use --by cpu" },
    { "cgroup", .advice = "use --by cgroup" },
    { "overhead", .advice = "use --sort self" },
    { "overhead_children", .advice = "use --sort total" },
};

static const Equivalent call_graph_modes[] = {
    { "none graph flat fractal caller callee", .advice = CALL_GRAPH_ADVICE },
    { "folded", .advice = "use 'export --format folded'" },
};

static const Equivalent subsystems[] = {
    { "sched", .advice = "use 'record --off-cpu', or -e context-switches,cpu-migrations" },
    { "syscalls raw_syscalls", .advice = "use 'record --syscalls'" },
    { "block lock", .advice = "use 'record --off-cpu' to see what threads wait for" },
    { "exceptions kmem", .advice = "use -e page-faults, or 'record --heap' for allocations" },
};
/* clang-format on */

/* Looks up the first LENGTH bytes of TEXT. */
static const char *find(const Equivalent *table, size_t n, OptionGroup groups, const char *text,
                        size_t length)
{
    _cleanup_free_ char *wanted = must_asprintf(" %.*s ", (int)length, text);

    for (const Equivalent *row = table; row < table + n; row++) {
        _cleanup_free_ char *spellings = must_asprintf(" %s ", row->spellings);

        if ((!row->groups || (row->groups & groups)) && strstr(spellings, wanted))
            return row->advice;
    }
    return NULL;
}

const char *perf_command_equivalent(const char *name)
{
    return find(commands, ELEMENTSOF(commands), 0, name, strlen(name));
}

const char *perf_option_equivalent(OptionGroup groups, const char *word)
{
    size_t length = startswith(word, "--") ? strcspn(word, "=") : strnlen(word, 2);

    return find(options, ELEMENTSOF(options), groups, word, length);
}

const char *perf_sort_equivalent(const char *keys)
{
    return find(sort_keys, ELEMENTSOF(sort_keys), 0, keys, strcspn(keys, ","));
}

const char *perf_call_graph_equivalent(const char *mode)
{
    return find(call_graph_modes, ELEMENTSOF(call_graph_modes), 0, mode, strcspn(mode, ","));
}

const char *perf_tracepoint_equivalent(const char *events)
{
    for (const char *at = events; *at; at += strcspn(at, ",")) {
        at += strspn(at, ",{ ");

        size_t length = strcspn(at, ":,");
        const char *advice = find(subsystems, ELEMENTSOF(subsystems), 0, at, length);
        if (advice && at[length] == ':')
            return advice;
    }
    return NULL;
}
