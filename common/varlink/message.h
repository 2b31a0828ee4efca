/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Varlink's messages: JSON objects, each followed by a NUL on the wire. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

/* TEXT has LENGTH bytes and then its NUL. */
int varlink_parse_message(const char *text, size_t length, json_object **ret, Error *error);

typedef struct VarlinkCall {
    json_object *message; /* owns `method` and `parameters` */
    const char *method;
    json_object *parameters; /* never NULL */
    bool more, oneway, upgrade;
} VarlinkCall;

int varlink_parse_call(const char *text, size_t length, VarlinkCall *ret, Error *error);
void varlink_call_done(VarlinkCall *call);

typedef struct VarlinkParameter {
    const char *name;
    json_type type;
    bool required;
    /* The range of an integer. An array parameter that has a range holds integers. */
    int64_t min, max;
} VarlinkParameter;

/* Returns the name of a parameter that is unknown, missing, of the wrong type or out of range, or
 * NULL. Null counts as absent. Objects, and arrays without a range, must hold strings. EXPECTED
 * ends with a NULL name. */
const char *varlink_check_parameters(json_object *parameters, const VarlinkParameter *expected);
