/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/json.h"

#include <math.h>

#include "common/base/text.h"

json_object *json_new_object(void)
{
    return MUST(json_object_new_object());
}

json_object *json_new_array(void)
{
    return MUST(json_object_new_array());
}

json_object *json_copy(json_object *value)
{
    json_object *copy = NULL;

    if (json_object_deep_copy(value, &copy, NULL) < 0)
        out_of_memory();
    return copy;
}

json_object *json_new_text(const char *text)
{
    if (!text)
        return NULL;

    _cleanup_free_ char *valid = text_to_utf8(text);
    return MUST(json_object_new_string(valid));
}

void json_set(json_object *object, const char *key, json_object *value)
{
    if (json_object_object_add(object, key, value) < 0)
        out_of_memory();
}

void json_append(json_object *array, json_object *value)
{
    if (json_object_array_add(array, value) < 0)
        out_of_memory();
}

void json_set_text(json_object *object, const char *key, const char *text)
{
    json_set(object, key, json_new_text(text));
}

void json_set_integer(json_object *object, const char *key, uint64_t value)
{
    json_set(object, key, MUST(json_object_new_int64((int64_t)MIN(value, (uint64_t)INT64_MAX))));
}

void json_set_number(json_object *object, const char *key, double value)
{
    _cleanup_free_ char *text = must_asprintf("%.6f", value);

    json_set(object, key, MUST(json_object_new_double_s(value, text)));
}

void json_set_boolean(json_object *object, const char *key, bool value)
{
    json_set(object, key, MUST(json_object_new_boolean(value)));
}

json_object *json_get(json_object *object, const char *key, json_type type)
{
    json_object *value = json_object_object_get(object, key);

    return json_object_is_type(value, type) ? value : NULL;
}

const char *json_get_text(json_object *object, const char *key, const char *fallback)
{
    return json_object_get_string(json_get(object, key, json_type_string)) ?: fallback;
}

uint64_t json_get_integer(json_object *object, const char *key)
{
    int64_t value = json_object_get_int64(json_get(object, key, json_type_int));

    return value < 0 ? 0 : (uint64_t)value;
}

double json_get_number(json_object *object, const char *key)
{
    double value = json_object_get_double(json_get(object, key, json_type_double)
                                              ?: json_get(object, key, json_type_int));

    return isfinite(value) ? value : 0;
}

bool json_get_boolean(json_object *object, const char *key)
{
    return json_object_get_boolean(json_get(object, key, json_type_boolean));
}

size_t json_length(json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

bool json_holds_only_text(json_object *array)
{
    for (size_t i = 0; i < json_length(array); i++)
        if (!json_object_is_type(json_object_array_get_idx(array, i), json_type_string))
            return false;
    return true;
}

const char *json_format(json_object *value)
{
    return MUST(json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE));
}
