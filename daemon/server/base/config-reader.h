/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The syntax of profd.conf: lines of NAME = VALUE, with comments and section headings between. */
#pragma once

#include "common/base/error.h"

typedef struct ConfigReader {
    unsigned line; /* the number of the line that was read last, from 1 */

    /* Private. */
    char *rest;
} ConfigReader;

typedef struct ConfigEntry {
    const char *name, *value; /* without spaces, quotes or comment */
    unsigned line;
    bool touches_comment; /* a comment stands in place of the value, or directly after it */
} ConfigEntry;

/* TEXT has SIZE bytes and then a NUL. It is split in place into the entries' strings. */
int config_reader_init(ConfigReader *reader, char *text, size_t size, Error *error);

/* Returns 1 with an entry, or 0 at the end. */
int config_reader_next(ConfigReader *reader, ConfigEntry *ret, Error *error);
