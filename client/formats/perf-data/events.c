/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Versions of perf name an event on one kind of core differently: as "cpu_core/cycles/u", as
 * "cpu_core/cycles:u/", or as "cycles:u" with the PMU only in the attr. */
#include "client/formats/perf-data/events.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "common/events/generic.h"
#include "common/events/syntax.h"

/* In the order in which they are shown. Only 'p' can be repeated. */
#define MODIFIERS "ukhIGHpPSDWebRX"

/* Above these bits, the config of a generic event holds the type of a PMU. */
#define GENERIC_CONFIG_BITS 32

typedef struct EventName {
    char *pmu;   /* its name, or else its number */
    char *event; /* without the PMU and the modifiers, but with any terms */
    char modifiers[sizeof MODIFIERS + 2];
} EventName;

static void event_name_done(EventName *spelling)
{
    free(spelling->pmu);
    free(spelling->event);
}

static bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static bool is_core_pmu(const char *name)
{
    return startswith(name, "cpu_") || startswith(name, "armv") || startswith(name, "apple_");
}

static char *full_name(const PerfEvent *event)
{
    const struct perf_event_attr *attr = &event->attr;

    if (event->name)
        return text_to_utf8(event->name);
    return event_name_of(attr->type, is_generic(attr) ? (uint32_t)attr->config : attr->config);
}

static void sort_modifiers(const char *letters, EventName *spelling)
{
    size_t n = 0;

    for (const char *wanted = MODIFIERS; *wanted; wanted++)
        for (const char *at = letters; *at && n < sizeof spelling->modifiers - 1; at++)
            if (*at == *wanted)
                spelling->modifiers[n++] = *at;
}

static void spell(const PerfEvent *event, EventName *spelling)
{
    const struct perf_event_attr *attr = &event->attr;
    _cleanup_free_ char *name = full_name(event);
    char *text = name, *first_slash = strchr(name, '/'), *last_slash = strrchr(name, '/');
    const char *outer = "", *inner = "";
    GenericEvent generic;

    if (first_slash != last_slash && is_core_pmu(name)) {
        *first_slash = *last_slash = '\0';
        spelling->pmu = must_strdup(name);
        text = first_slash + 1;
        outer = last_slash + 1;
    } else {
        uint64_t pmu = is_generic(attr) ? attr->config >> GENERIC_CONFIG_BITS : attr->type;
        spelling->pmu = must_asprintf("%" PRIu64, pmu);
    }

    char *colon = strrchr(text, ':');
    if (colon && !colon[1 + strspn(colon + 1, MODIFIERS)]) {
        *colon = '\0';
        inner = colon + 1;
    }

    _cleanup_free_ char *letters = must_asprintf("%s%s", inner, outer);
    sort_modifiers(letters, spelling);
    spelling->event = must_strdup(generic_event_find(text, &generic) ? generic.name : text);
}

/* One code can mean different things to two kinds of core. */
static bool is_raw_code(const char *event)
{
    _cleanup_free_ char *first_term = MUST(strndup(event, strcspn(event, ",")));
    uint64_t code;

    return strchr(first_term, '=') || event_parse_raw(first_term, &code);
}

static char *make_key(const struct perf_event_attr *attr, const EventName *spelling)
{
    if (attr->type == PERF_TYPE_SOFTWARE || is_raw_code(spelling->event))
        return NULL;
    return must_asprintf("%s:%s %d%d", spelling->event, spelling->modifiers,
                         (int)attr->exclude_user, (int)attr->exclude_kernel);
}

static char *joint_name(const EventName *spelling)
{
    const char *event = spelling->event, *comma = strchr(event, ',');

    if (comma && !strchr(event, '/'))
        return must_asprintf("%.*s/%s/%s", (int)(comma - event), event, comma + 1,
                             spelling->modifiers);
    return must_asprintf("%s%s%s", event, *spelling->modifiers ? ":" : "", spelling->modifiers);
}

static bool lacks_part(const JoinedEvent *event, const char *key, const char *pmu)
{
    if (!key || !event->key || !streq(event->key, key))
        return false;
    VECTOR_FOREACH(known, &event->pmus)
        if (streq(*known, pmu))
            return false;
    return true;
}

/* Returns the id of the event that it is a part of. */
static uint32_t add_part(JoinedEvents *joined, const PerfEvent *part)
{
    _cleanup_(event_name_done) EventName spelling = {};
    size_t i = 0;

    spell(part, &spelling);
    _cleanup_free_ char *key = make_key(&part->attr, &spelling);
    while (i < joined->events.n && !lacks_part(&joined->events.items[i], key, spelling.pmu))
        i++;

    if (i == joined->events.n) {
        VECTOR_PUSH(&joined->events, { full_name(part), joined->ids.n, .key = TAKE_PTR(key) });
    } else {
        free(joined->events.items[i].name);
        joined->events.items[i].name = joint_name(&spelling);
    }
    VECTOR_PUSH(&joined->events.items[i].pmus, TAKE_PTR(spelling.pmu));
    return (uint32_t)i + 1;
}

void joined_events_update(JoinedEvents *joined, const PerfMetadata *metadata)
{
    while (joined->ids.n < metadata->events.n) {
        const PerfEvent *part = &metadata->events.items[joined->ids.n];

        VECTOR_PUSH(&joined->ids, perf_event_is_dummy(part) ? 0 : add_part(joined, part));
    }
}

void joined_events_done(JoinedEvents *joined)
{
    VECTOR_FOREACH(event, &joined->events) {
        free(event->name);
        free(event->key);
        texts_free(&event->pmus);
    }
    vector_free(&joined->events);
    vector_free(&joined->ids);
}
