/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Short forms of json-c's calls. The getters return a neutral value for a member that is absent or
 * of another type. */
#pragma once

#include <json.h>

#include "common/base/alloc.h"

DEFINE_CLEANUP(json_object *, json_object_put)
#define _cleanup_json_ _cleanup_(json_object_putp)

json_object *json_new_object(void);
json_object *json_new_array(void);
/* Returns a deep copy of VALUE. */
json_object *json_copy(json_object *value);
/* Makes a JSON string of any bytes, replacing invalid UTF-8. A NULL TEXT gives JSON's null. */
json_object *json_new_text(const char *text);

/* json_set() and json_append() take over the reference to VALUE. */
void json_set(json_object *object, const char *key, json_object *value);
void json_append(json_object *array, json_object *value);

void json_set_text(json_object *object, const char *key, const char *text);
void json_set_integer(json_object *object, const char *key, uint64_t value);
/* VALUE is written with six decimal places. */
void json_set_number(json_object *object, const char *key, double value);
void json_set_boolean(json_object *object, const char *key, bool value);

json_object *json_get(json_object *object, const char *key, json_type type);
const char *json_get_text(json_object *object, const char *key, const char *fallback);
/* Negative integers read as zero. */
uint64_t json_get_integer(json_object *object, const char *key);
double json_get_number(json_object *object, const char *key);
bool json_get_boolean(json_object *object, const char *key);

/* Returns the array's length, or zero if ARRAY is not an array. */
size_t json_length(json_object *array);

/* Returns false only if ARRAY is an array with an element that is not a string. */
bool json_holds_only_text(json_object *array);

/* Formats VALUE on one line. The text is valid until VALUE changes. */
const char *json_format(json_object *value);
