/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Helpers for JSON that is too large to build in memory, and is written piece by piece. */
#pragma once

#include <stdio.h>

#include "common/base/json.h"

/* Takes over VALUE. */
static inline void json_write(json_object *value, FILE *stream)
{
    fputs(json_format(value), stream);
    json_object_put(value);
}

static inline void json_write_text(const char *text, FILE *stream)
{
    json_write(json_new_text(text), stream);
}

/* Returns what comes before the item of an array at this INDEX. */
static inline const char *json_separator(size_t index)
{
    return index > 0 ? "," : "";
}
