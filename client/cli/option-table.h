/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Every option of profctl, with the function that takes its value. */
#pragma once

#include "client/cli/options.h"

typedef struct Option Option;

struct Option {
    OptionGroup group;
    char letter;
    const char *name, *value;
    const char *help; /* NULL for one of perf's spellings, which only the manual lists */
    int (*take)(const Option *option, Options *options, const char *text, Error *error);
    size_t offset;    /* the offset of the member of Options that it sets */
    const char *key;  /* the JSON parameter that it sets */
    uint64_t max;     /* the largest value of a numeric option */
    const View *view; /* the view that it selects */
};

typedef struct OptionTable {
    const Option *items;
    size_t n;
} OptionTable;

extern const OptionTable option_table;

/* An optional value can only be given with the long name, after "=". */
static inline bool option_value_is_optional(const Option *option)
{
    return option->value && *option->value == '[';
}
