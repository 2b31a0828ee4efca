/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Every option of profctl, with the function that takes its value. */
#pragma once

#include "client/cli/options.h"

typedef struct Option Option;

struct Option {
    OptionGroup group;
    char letter;
    const char *name, *value, *help;
    int (*take)(const Option *option, Options *options, const char *text, Error *error);
    size_t offset;    /* of a member of Options */
    const char *key;  /* of a parameter */
    uint64_t max;     /* of a number */
    const View *view; /* that it chooses */
};

typedef struct OptionTable {
    const Option *items;
    size_t n;
} OptionTable;

extern const OptionTable option_table;
