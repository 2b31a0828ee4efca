/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/events/kind.h"

#include "common/base/macro.h"

static const char *const unit_names[] = { [UNIT_EVENTS] = "events", [UNIT_NANOSECONDS] = "ns" };

static const EventTraits kinds[] = {
    [EVENT_KIND_OCCURRENCES] = { .unit = UNIT_EVENTS },
    [EVENT_KIND_CPU_TIME] = { .unit = UNIT_NANOSECONDS, .sample_type = "cpu" },
    [EVENT_KIND_OFF_CPU] = { .unit = UNIT_NANOSECONDS,
                             .stored_name = EVENT_OFF_CPU,
                             .feature = "off-cpu",
                             .sample_type = "wall",
                             .has_thread_states = true,
                             .shows_weights = true },
    [EVENT_KIND_WALL_TIME] = { .unit = UNIT_NANOSECONDS,
                               .sample_type = "wall",
                               .has_thread_states = true,
                               .shows_weights = true },
};

const EventTraits *event_traits(EventKind kind)
{
    return &kinds[kind];
}

EventKind event_kind_of(const char *name, const char *unit)
{
    ARRAY_FOREACH(traits, kinds)
        if (traits->stored_name && streq(name, traits->stored_name) &&
            streq(unit, unit_names[traits->unit]))
            return (EventKind)(traits - kinds);
    return streq(unit, unit_names[UNIT_NANOSECONDS]) ? EVENT_KIND_CPU_TIME : EVENT_KIND_OCCURRENCES;
}

const char *event_unit_name(EventKind kind)
{
    return unit_names[kinds[kind].unit];
}
