/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The JSON members that all views have in common. Shares are relative to the parameter ALL. */
#pragma once

#include "client/analysis/cost.h"
#include "client/analysis/profile.h"

/* The object that every view's JSON starts from: the description of the recordings. */
json_object *heading_to_json(const Profile *profile);

/* Sets "running" and "waiting", if the profile's kind of event has those states. */
void json_set_thread_states(json_object *json, const Profile *profile, Cost cost, Cost all);

/* Sets "self" and "total" as shares, samples and weights, and any thread states of the total. */
void json_set_costs(json_object *json, const Profile *profile, const Costs *costs, Cost all);

void json_set_object(json_object *json, const ProfileObject *object);
void json_set_function(json_object *json, const Names *names, uint32_t function);
