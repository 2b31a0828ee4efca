/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Parses perf's syntax for events. Names are resolved later, on the machine that runs profd.
 *
 *     list   = item { "," item }
 *     item   = event | "{" event { "," event } "}" [ ":" letters ]
 *     event  = name [ ":" letters ] | name "/" [ term { "," term } ] "/" [ letters ]
 *     term   = name [ "=" value ]
 */
#pragma once

#include "common/base/bounds.h"
#include "common/base/error.h"
#include "common/base/vector.h"

#define EVENT_TEXT_SIZE (LIMIT_EVENT_BYTES + 1)

typedef struct EventModifiers {
    bool exclude_user, exclude_kernel, exclude_guest, exclude_host;
    bool is_pinned;
    uint8_t precision; /* 0 to 3, or PRECISION_HIGHEST */
} EventModifiers;

#define PRECISION_HIGHEST 4

typedef struct EventSyntax {
    char text[EVENT_TEXT_SIZE];  /* as typed, with its group's modifiers and without spaces */
    char label[EVENT_TEXT_SIZE]; /* from a name= term, or else the text */
    char name[EVENT_TEXT_SIZE];  /* the event's name; with terms, it may be a PMU's */
    char terms[EVENT_TEXT_SIZE]; /* without name=, period= and freq= */
    bool has_slashes;
    EventModifiers modifiers;
    uint64_t frequency, period;
    uint32_t group; /* counts from 1; zero if the event is in no group */
} EventSyntax;

typedef VECTOR(EventSyntax) EventList;

/* Appends the events in TEXT to LIST. Returns -EINVAL for bad syntax, -E2BIG past a limit. */
int event_list_parse(const char *text, EventList *list, Error *error);

/* Parses a single event, which is not in a group. */
int event_parse(const char *text, EventSyntax *ret, Error *error);

/* The length of the first event in TEXT: up to a comma or brace that is not among its terms. */
size_t event_text_length(const char *text);

/* Whether two lists name the same events in the same modes, however precisely they are sampled. */
bool event_lists_match(const char *left, const char *right);

/* Parses the name of a raw event, such as "rc4" or "r0xc4". */
bool event_parse_raw(const char *name, uint64_t *ret);

/* Parses the value of a term: decimal, or hexadecimal after 0x. */
int event_parse_value(const char *term, const char *text, uint64_t *ret, Error *error);
