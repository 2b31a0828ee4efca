/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Figures and facts about recordings, in words. */
#pragma once

#include <stdio.h>

#include "common/base/vector.h"
#include "common/recording/info.h"

/* Returned by value, so that it can stand in a list of arguments: format_size(n).text. */
typedef struct ShortText {
    char text[64];
} ShortText;

ShortText format_id(uint64_t id);
/* "1,234,567" */
ShortText format_number(uint64_t number);
ShortText format_size(uint64_t bytes);
ShortText format_duration(uint64_t usec);
/* In local time. */
ShortText format_timestamp(uint64_t usec);
/* The name, or else the number. */
ShortText format_user(uint64_t uid);
/* Never rounds a part up to the whole, or down to nothing. */
ShortText format_share(uint64_t part, uint64_t whole);

static inline const char *plural(uint64_t n)
{
    return n == 1 ? "" : "s";
}

/* The caller frees these. They are not escaped. */
char *format_command(json_object *command);
/* "the machine", "unit cron.service"; NULL unless it is one of the administrators'. */
char *format_scope(const RecordingInfo *info);
/* That, or else the command. */
char *format_target(const RecordingInfo *info);
char *format_labels(json_object *labels);
/* "2431 samples of cpu-clock, 2.43 s of CPU time, ..." */
char *format_totals(const RecordingInfo *info);

/* One that was imported does not. */
bool knows_cpu_time(const RecordingInfo *info);

/* Each prints one line, and takes over JSON. */
void write_json_line(json_object *json, FILE *stream);
void print_json(json_object *json);

/* Joins the words as in "--a, --b and --c", where PREFIX is "--" and LAST_SEPARATOR is " and ". The
 * caller frees the text. */
char *format_list(const Words *words, const char *prefix, const char *last_separator);
