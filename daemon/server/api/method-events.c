/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Events: the names that Start takes on this machine. */
#include <strings.h>

#include "common/base/io.h"
#include "common/events/generic.h"
#include "common/varlink/protocol.h"
#include "daemon/server/api/methods.h"
#include "daemon/server/plan/model-events.h"
#include "daemon/server/plan/resolve.h"
#include "daemon/shared/machine.h"

typedef struct EventListing {
    CorePmus pmus;
    const char *match;
    json_object *events;
} EventListing;

static bool matches(const EventListing *listing, const char *name, const char *kind)
{
    return !listing->match || strcasestr(name, listing->match) ||
           strcasecmp(kind, listing->match) == 0;
}

static json_object *add(EventListing *listing, const char *name, const char *kind,
                        const char *description, bool is_supported)
{
    json_object *json = json_new_object();

    json_set_text(json, "name", name);
    json_set_text(json, "kind", kind);
    json_set_text(json, "description", description ?: "");
    json_set_boolean(json, "supported", is_supported);
    json_append(listing->events, json);
    return json;
}

static void add_generic(EventListing *listing)
{
    _cleanup_free_ Plan *plan = NEW(Plan);
    GenericEvent event;
    Error ignored;

    plan->counts = true;
    for (size_t i = 0; generic_event_at(i, &event); i++) {
        const char *kind = event.type == PERF_TYPE_SOFTWARE   ? "software"
                           : event.type == PERF_TYPE_HARDWARE ? "hardware"
                                                              : "cache";
        if (!matches(listing, event.name, kind) && !matches(listing, event.alias ?: "", ""))
            continue;

        bool is_supported = (listing->pmus.n > 0 || event.type == PERF_TYPE_SOFTWARE) &&
                            resolve_events(&listing->pmus, event.name, plan, &ignored) == 0 &&
                            machine_probe_event(plan, 0) == 0;
        json_set_text(add(listing, event.name, kind, event.description, is_supported), "alias",
                      event.alias);
    }
}

static void add_own_events(EventListing *listing, uint32_t kind)
{
    _cleanup_free_ char *directory = pmu_path(&listing->pmus, kind, "events");
    _cleanup_free_ struct dirent **entries = NULL;

    for (int i = 0, n = scandir(directory, &entries, NULL, alphasort); i < n; i++) {
        _cleanup_free_ struct dirent *entry = entries[i];
        _cleanup_free_ char *name =
            must_asprintf("%s/%s/", listing->pmus.kinds[kind].name, entry->d_name);

        /* The others give an event's scale or unit. */
        if (!strchr(entry->d_name, '.') && matches(listing, name, "pmu"))
            add(listing, name, "pmu", NULL, true);
    }
}

static void add_model_event(const char *name, const char *description, void *userdata)
{
    EventListing *listing = userdata;

    if (matches(listing, name, "model"))
        add(listing, name, "model", description, listing->pmus.n > 0);
}

static void events(Connection *connection, json_object *parameters)
{
    EventListing listing = { .match = json_get_text(parameters, "match", NULL),
                             .events = json_new_array() };
    json_object *reply = json_new_object();

    pmus_read(PMU_DIRECTORY, &listing.pmus);
    add_generic(&listing);
    for (uint32_t kind = 0; kind < listing.pmus.n; kind++)
        add_own_events(&listing, kind);
    model_events_visit(listing.match, add_model_event, &listing);

    json_set(reply, "events", listing.events);
    json_set_boolean(reply, "hardwareCounters", listing.pmus.n > 0);
    connection_reply(connection, reply);
}

const Method method_events = { PROFD_INTERFACE ".Events", events,
                               .parameters =
                                   PARAMETERS({ .name = "match", .type = json_type_string }, ) };
