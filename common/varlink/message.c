/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/varlink/message.h"

#include "common/base/bounds.h"
#include "common/base/text.h"

DEFINE_CLEANUP(json_tokener *, json_tokener_free)

/* json-c would cut a key short there, and C strings any value. */
static bool has_escaped_nul(const char *text)
{
    for (const char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2)
        if (startswith(at + 1, "u0000"))
            return true;
    return false;
}

int varlink_parse_message(const char *text, size_t length, json_object **ret, Error *error)
{
    if (!text_is_utf8(text, length))
        return error_set(error, -EBADMSG, "the message is not valid UTF-8");
    if (has_escaped_nul(text))
        return error_set(error, -EBADMSG, "a string in the message contains \\u0000");

    /* json-c counts the values inside the deepest container as one more level. */
    _cleanup_(json_tokener_freep) json_tokener *tokener =
        MUST(json_tokener_new_ex(LIMIT_REQUEST_DEPTH + 1));
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);

    _cleanup_json_ json_object *json = json_tokener_parse_ex(tokener, text, (int)length + 1);
    enum json_tokener_error failure = json_tokener_get_error(tokener);
    if (failure == json_tokener_error_depth)
        return error_set(error, -EBADMSG, "the message is nested more than %d levels deep",
                         LIMIT_REQUEST_DEPTH);
    if (failure != json_tokener_success)
        return error_set(error, -EBADMSG, "the message is not valid JSON: %s",
                         json_tokener_error_desc(failure));
    if (!json_object_is_type(json, json_type_object))
        return error_set(error, -EBADMSG, "the message is not a JSON object");

    *ret = TAKE_PTR(json);
    return 0;
}

int varlink_parse_call(const char *text, size_t length, VarlinkCall *ret, Error *error)
{
    static const VarlinkParameter members[] = {
        { .name = "method", .type = json_type_string, .required = true },
        { .name = "parameters", .type = json_type_object },
        { .name = "more", .type = json_type_boolean },
        { .name = "oneway", .type = json_type_boolean },
        { .name = "upgrade", .type = json_type_boolean },
    };
    _cleanup_json_ json_object *message = NULL;

    int r = varlink_parse_message(text, length, &message, error);
    if (r < 0)
        return r;

    ARRAY_FOREACH(member, members)
        if ((member->required || json_object_object_get(message, member->name)) &&
            !json_get(message, member->name, member->type))
            return error_set(error, -EBADMSG, "the call's \"%s\" must be a JSON %s", member->name,
                             json_type_to_name(member->type));

    if (!json_object_object_get(message, "parameters"))
        json_set(message, "parameters", json_new_object());

    *ret = (VarlinkCall){
        .method = json_get_text(message, "method", NULL),
        .parameters = json_object_object_get(message, "parameters"),
        .more = json_get_boolean(message, "more"),
        .oneway = json_get_boolean(message, "oneway"),
        .upgrade = json_get_boolean(message, "upgrade"),
    };
    ret->message = TAKE_PTR(message);
    return 0;
}

void varlink_call_done(VarlinkCall *call)
{
    json_object_put(call->message);
    *call = (VarlinkCall){};
}

static bool value_fits(json_object *value, const VarlinkParameter *parameter)
{
    if (!json_object_is_type(value, parameter->type))
        return false;

    /* json-c saturates an integer that is too large, so no range reaches INT64_MAX. */
    if (parameter->type == json_type_int)
        return json_object_get_int64(value) >= parameter->min &&
               json_object_get_int64(value) <= MIN(parameter->max, INT64_MAX - 1);

    if (parameter->type == json_type_array && parameter->max > 0) {
        VarlinkParameter item = { .type = json_type_int,
                                  .min = parameter->min,
                                  .max = parameter->max };

        for (size_t i = 0; i < json_length(value); i++)
            if (!value_fits(json_object_array_get_idx(value, i), &item))
                return false;
        return true;
    }
    if (parameter->type == json_type_object) {
        json_object_object_foreach(value, key, member)
            if (!key || !json_object_is_type(member, json_type_string))
                return false;
    }
    return json_holds_only_text(value);
}

const char *varlink_check_parameters(json_object *parameters, const VarlinkParameter *expected)
{
    json_object_object_foreach(parameters, name, value) {
        const VarlinkParameter *parameter = expected;

        while (parameter->name && !streq(parameter->name, name))
            parameter++;
        if (!parameter->name || (value && !value_fits(value, parameter)))
            return name;
    }

    for (const VarlinkParameter *parameter = expected; parameter->name; parameter++)
        if (parameter->required && !json_object_object_get(parameters, parameter->name))
            return parameter->name;
    return NULL;
}
