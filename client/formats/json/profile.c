/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/json/profile.h"

#include "client/util/format.h"

json_object *heading_to_json(const Profile *profile)
{
    json_object *json = info_to_json(&profile->info), *ids = json_new_array();

    /* A merge has none of its own, and the same report should print the same. */
    json_object_object_del(json, "uuid");
    for (size_t i = 0; i < profile->ids.n && !selection_holds_sums(profile->selection); i++)
        json_append(ids, json_new_text(format_id(profile->ids.items[i]).text));
    if (selection_holds_sums(profile->selection))
        json_set(json, "parts", NULL);
    json_set(json, "recordings", ids);
    json_set_integer(json, "recordingCount", profile->n_recordings);
    json_set_integer(json, "notSelected", profile->n_filtered_out);
    if (interner_count(&profile->events) != 1)
        return json;

    json_set_text(json, "weightUnit", event_unit_name(profile->kind));
    json_set_integer(json, "weight", profile->kept.weight);
    if (profile_traits(profile)->states_error)
        json_set_integer(json, "weightError", cost_error(profile->kept, profile->kept));
    return json;
}

void json_set_thread_states(json_object *json, const Profile *profile, Cost cost, Cost all)
{
    if (profile_traits(profile)->has_thread_states) {
        json_set_number(json, "running", cost_share(cost.weight - cost.waiting, all));
        json_set_number(json, "waiting", cost_share(cost.waiting, all));
        json_set_number(json, "blocked", cost_share(cost.waiting - cost.preempted, all));
        json_set_number(json, "preempted", cost_share(cost.preempted, all));
    }
}

void json_set_costs(json_object *json, const Profile *profile, const Costs *costs, Cost all)
{
    json_set_number(json, "self", cost_share(costs->self.weight, all));
    json_set_number(json, "total", cost_share(costs->total.weight, all));
    json_set_integer(json, "selfSamples", costs->self.samples);
    json_set_integer(json, "totalSamples", costs->total.samples);
    json_set_integer(json, "selfWeight", costs->self.weight);
    json_set_integer(json, "totalWeight", costs->total.weight);
    json_set_thread_states(json, profile, costs->total, all);
    if (profile_traits(profile)->states_error) {
        json_set_integer(json, "selfError", cost_error(costs->self, all));
        json_set_integer(json, "totalError", cost_error(costs->total, all));
    }
}

void json_set_object(json_object *json, const ProfileObject *object)
{
    json_set_text(json, "object", object->path);
    json_set_text(json, "identity", object->identity);
    json_set_boolean(json, "kernel", object_is_kernel(object));
}

void json_set_function(json_object *json, const Names *names, uint32_t function)
{
    const ProfileFunction *known = names_function(names, function);

    json_set_text(json, "name", known->name);
    if (known->object)
        json_set_object(json, names_object(names, known->object));
    if (known->is_inlined)
        json_set_boolean(json, "inlined", true);
}
