#include "common/event.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <strings.h>

#include "common/base/parse.h"

static const struct {
    const char *name, *alias;
    uint32_t type;
    uint64_t config;
} events[] = {
    { "cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
    { "instructions", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
    { "cache-references", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
    { "cache-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
    { "branches", "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
    { "branch-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
    { "cpu-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
    { "task-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
    { "page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
    { "minor-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
    { "major-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ },
    { "context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
};

static bool matches(const char *name, const char *text, size_t length)
{
    return name && strlen(name) == length && strncasecmp(name, text, length) == 0;
}

static int parse_modifiers(const char *text, EventSpec *spec, Error *error)
{
    const char *letters = *text == ':' ? text + 1 : text;
    size_t n = *text == ':' ? strspn(letters, "ukUK") : 0;

    if (*skip_spaces(letters + n))
        return error_set(error, -EINVAL, "unknown event modifier '%.40s'; use :u or :k", text);

    spec->exclude_user = n > 0 && !strpbrk(letters, "uU");
    spec->exclude_kernel = n > 0 && !strpbrk(letters, "kK");
    return 0;
}

int event_parse(const char *text, EventSpec *ret, Error *error)
{
    char known[256] = "";
    size_t used = 0;

    if (strpbrk(text, ",{"))
        return error_set(error, -EINVAL, "'%.60s': a recording takes one named event", text);

    text = skip_spaces(text);
    size_t length = strcspn(text, ": \t");

    ARRAY_FOREACH(event, events) {
        used += snprintf(known + used, sizeof known - used, "%s%s", used ? ", " : "", event->name);
        if (!matches(event->name, text, length) && !matches(event->alias, text, length))
            continue;

        EventSpec spec = {
            .type = event->type,
            .config = event->config,
            .is_clock = strstr(event->name, "-clock"),
        };
        int r = parse_modifiers(text + length, &spec, error);
        if (r < 0)
            return r;

        snprintf(spec.name, sizeof spec.name, "%s%s", event->name,
                 spec.exclude_user     ? ":k"
                 : spec.exclude_kernel ? ":u"
                                       : "");
        *ret = spec;
        return 0;
    }
    return error_set(error, -EINVAL, "unknown event '%.60s'; use one of %s", text, known);
}

char *event_name_of(uint32_t type, uint64_t config)
{
    ARRAY_FOREACH(event, events)
        if (event->type == type && event->config == config)
            return must_strdup(event->name);
    return type == PERF_TYPE_RAW ? must_asprintf("r%" PRIx64, config)
                                 : must_asprintf("%u:%#" PRIx64, type, config);
}
