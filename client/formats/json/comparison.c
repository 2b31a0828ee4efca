/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/json/comparison.h"

static json_object *change_to_json(const Profile *profile, const Change *change)
{
    json_object *json = json_new_object();

    if (change->name)
        json_set_text(json, "name", change->name);
    if (change->object) {
        json_set_text(json, "object", profile_object(profile, change->object)->path);
        json_set_boolean(json, "kernel", object_is_kernel(profile_object(profile, change->object)));
    }
    json_set_number(json, "before", change->weights[SIDE_BEFORE]);
    json_set_number(json, "after", change->weights[SIDE_AFTER]);
    json_set_number(json, "difference", change_difference(change));
    json_set(json, "ratio", NULL);
    if (change->weights[SIDE_BEFORE] > 0)
        json_set_number(json, "ratio", change->weights[SIDE_AFTER] / change->weights[SIDE_BEFORE]);
    json_set_number(json, "noise", change->noise);
    json_set_boolean(json, "significant", change_is_significant(change));
    return json;
}

static json_object *side_to_json(const ComparedSide *side)
{
    json_object *json = info_to_json(&side->info);

    json_object_object_del(json, "uuid");
    json_set_integer(json, "runs", side->n_recordings);
    return json;
}

json_object *comparison_to_json(const Profile *profile, const Comparison *comparison, size_t n_rows)
{
    json_object *json = json_new_object(), *rows = json_new_array();

    for (size_t i = 0; i < MIN(n_rows, comparison->changes.n); i++)
        json_append(rows, change_to_json(profile, &comparison->changes.items[i]));
    json_set(json, "before", side_to_json(&comparison->sides[SIDE_BEFORE]));
    json_set(json, "after", side_to_json(&comparison->sides[SIDE_AFTER]));
    json_set_text(json, "unit", event_unit_name(profile->kind));
    json_set_boolean(json, "means", comparison->is_of_means);
    json_set_boolean(json, "normalized", comparison->is_normalized);
    json_set(json, "whole", change_to_json(profile, &comparison->whole));
    json_set(json, "rows", rows);
    return json;
}
