/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/counter-ratios.h"

#include <linux/perf_event.h>

#include "common/base/clock.h"
#include "common/base/map.h"
#include "common/events/generic.h"
#include "common/events/syntax.h"

/* Stands for both cpu-clock and task-clock. */
#define CLOCK "clock"

typedef struct Rule {
    const char *event, *over, *key, *words;
    double factor; /* zero for a share */
} Rule;

#define PER_SECOND(event)                                                                          \
    {                                                                                              \
        event, CLOCK, "perCpuSecond", "per CPU second", 1e9                                        \
    }
#define MISSES(event, over, words)                                                                 \
    {                                                                                              \
        event, over, "missRate", words, 0                                                          \
    }

static const Rule rules[] = {
    { "instructions", "cycles", "ipc", "instructions per cycle", 1 },
    { "cycles", CLOCK, "ghz", "GHz", 1 },
    { "stalled-cycles-frontend", "cycles", "stallRate", "of cycles", 0 },
    { "stalled-cycles-backend", "cycles", "stallRate", "of cycles", 0 },
    MISSES("branch-misses", "branches", "of branches"),
    MISSES("cache-misses", "cache-references", "of cache references"),
    PER_SECOND("page-faults"),
    PER_SECOND("minor-faults"),
    PER_SECOND("major-faults"),
    PER_SECOND("context-switches"),
    PER_SECOND("cpu-migrations"),
};

static const Rule cache_misses = MISSES(NULL, NULL, "of those accesses");

/* What an event's name says that it counts. */
typedef struct ParsedEvent {
    GenericEvent generic; /* its name is empty if it is none of those */
    EventSyntax syntax;
    bool is_on_one_pmu;
} ParsedEvent;

static void parse_event_name(const CounterEvent *event, ParsedEvent *parsed)
{
    Error ignored;

    if (event_parse(event->name, &parsed->syntax, &ignored) == 0) {
        parsed->is_on_one_pmu = *parsed->syntax.terms;
        generic_event_find(parsed->is_on_one_pmu ? parsed->syntax.terms : parsed->syntax.name,
                           &parsed->generic);
    }
    if (event->kind == EVENT_KIND_CPU_TIME)
        parsed->generic = (GenericEvent){ .name = CLOCK };
}

static const Rule *find_rule(const ParsedEvent *parsed)
{
    if (strstr(parsed->generic.name, "-misses") && parsed->generic.type == PERF_TYPE_HW_CACHE)
        return &cache_misses;

    ARRAY_FOREACH(rule, rules)
        if (streq(rule->event, parsed->generic.name))
            return rule;
    return NULL;
}

/* A clock runs in user and kernel mode alike, whatever its letters say. */
static bool is_partner(const Rule *rule, const ParsedEvent *one, const ParsedEvent *other)
{
    const EventModifiers *a = &one->syntax.modifiers, *b = &other->syntax.modifiers;

    if (rule == &cache_misses ? other->generic.type != PERF_TYPE_HW_CACHE ||
                                    other->generic.config != (one->generic.config & UINT16_MAX)
                              : !streq(rule->over, other->generic.name))
        return false;
    if (one->is_on_one_pmu != other->is_on_one_pmu ||
        (one->is_on_one_pmu && !streq(one->syntax.name, other->syntax.name)))
        return false;
    if (streq(other->generic.name, CLOCK))
        return rule->factor > 1 || (!a->exclude_user && !a->exclude_kernel);
    return a->exclude_user == b->exclude_user && a->exclude_kernel == b->exclude_kernel;
}

static bool share_a_group(const CounterSet *set, size_t a, size_t b)
{
    return set->events.items[a].group && set->events.items[a].group == set->events.items[b].group;
}

/* Returns an index plus 1, or zero. The event's own group comes first, and then the nearest. */
static size_t find_partner(const CounterSet *set, const ParsedEvent *parsed_events, size_t event)
{
    const Rule *rule = find_rule(&parsed_events[event]);
    size_t best = 0, best_distance = SIZE_MAX;

    for (size_t i = 0; rule && i < set->events.n; i++) {
        size_t distance = share_a_group(set, event, i) ? 0 : MAX(i, event) - MIN(i, event);

        if (distance < best_distance && !set->events.items[i].has_problem &&
            is_partner(rule, &parsed_events[event], &parsed_events[i])) {
            best = i + 1;
            best_distance = distance;
        }
    }
    return best;
}

static Ratio divide(const CounterSet *set, const Rule *rule, const CounterValue *one,
                    const CounterValue *other)
{
    bool is_grouped = share_a_group(set, one->event, other->event);

    if (!counter_value_is_counted(other) || other->value == 0)
        return (Ratio){};
    return (Ratio){ rule->key, rule->words, rule->factor == 0,
                    (rule->factor == 0 ? 1 : rule->factor) * (double)one->value /
                        (double)other->value,
                    !is_grouped && (one->running < 1 || other->running < 1) };
}

static Ratio count_cpus(const CounterSet *set, const CounterValue *counter, uint64_t usec)
{
    if (usec == 0)
        return (Ratio){};
    return (Ratio){ set->has_idle_time ? "cpusCounted" : "cpusUsed",
                    set->has_idle_time ? "CPUs, busy or idle" : "CPUs used", false,
                    (double)counter->value / (double)(usec * NSEC_PER_USEC), counter->running < 1 };
}

Ratio *ratios_make(const CounterSet *set, uint64_t usec)
{
    _cleanup_free_ ParsedEvent *parsed_events = must_calloc(set->events.n, sizeof *parsed_events);
    _cleanup_free_ size_t *partners = must_calloc(set->events.n, sizeof *partners);
    _cleanup_(map_free) Map counters = {};
    Ratio *ratios = must_calloc(set->counters.n, sizeof *ratios);

    for (size_t i = 0; i < set->events.n; i++)
        parse_event_name(&set->events.items[i], &parsed_events[i]);
    for (size_t i = 0; i < set->events.n; i++)
        partners[i] = find_partner(set, parsed_events, i);
    VECTOR_FOREACH(counter, &set->counters)
        map_put_pointer(&counters, map_key(counter->event + 1, (uint32_t)counter->cpu), counter);

    for (size_t i = 0; i < set->counters.n; i++) {
        const CounterValue *counter = &set->counters.items[i];
        const CounterValue *other = map_get_pointer(
            &counters, map_key((uint32_t)partners[counter->event], (uint32_t)counter->cpu));

        if (counter_value_is_counted(counter) &&
            set->events.items[counter->event].kind == EVENT_KIND_CPU_TIME)
            ratios[i] = count_cpus(set, counter, usec);
        else if (counter_value_is_counted(counter) && other)
            ratios[i] = divide(set, find_rule(&parsed_events[counter->event]), counter, other);
    }
    return ratios;
}
