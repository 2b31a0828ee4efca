/* What the views have in common. */
#pragma once

#include "client/analysis/cost.h"
#include "client/analysis/profile.h"
#include "client/util/table.h"

/* "Recording 7: make -j8", and then its totals. Neither is escaped. */
char *heading_title(const Profile *profile);
char *heading_totals(const Profile *profile);

/* NULL if the filter has passed all. */
char *heading_selected(const Profile *profile);

/* Those three, and an empty line. */
void heading_print(const Profile *profile);

/* The members that every view's JSON starts with. */
json_object *heading_to_json(const Profile *profile);

/* Prints why there are none, and returns whether that is so. */
bool explain_no_samples(const Profile *profile);

/* Names the binary with the most stacks, of those that lines were wanted for in vain. */
void warn_about_missing_lines(const Profile *profile);

/* SIZE_MAX for all. */
size_t count_rows_wanted(const Options *options);
void print_rows_left_out(size_t n);

/* The weight that --min-percent stands for. */
uint64_t min_weight(const Options *options, double default_percent, Cost all);

void table_add_share(Table *table, uint64_t weight, Cost all);

/* "-" for a process or a mark. */
const char *function_object_name(const Names *names, uint32_t function);
/* With "(inlined)" if it is. */
char *function_title(const Names *names, uint32_t function);

void json_set_costs(json_object *json, const Profile *profile, const Costs *costs, Cost all);
void json_set_object(json_object *json, const ProfileObject *object);
void json_set_function(json_object *json, const Names *names, uint32_t function);
