/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Formats numbers, times and descriptions of recordings for display. */
#pragma once

#include <stdio.h>

#include "common/base/vector.h"
#include "common/recording/info.h"

/* Returned by value, so that it can stand in a list of arguments: format_size(n).text. */
typedef struct ShortText {
    char text[64];
} ShortText;

ShortText format_id(uint64_t id);
/* Adds thousands separators: "1,234,567". */
ShortText format_number(uint64_t number);
ShortText format_size(uint64_t bytes);
ShortText format_duration(uint64_t usec);

/* Formats a weight in the unit of its event. Small sizes and times keep more digits than above. */
ShortText format_weight(const EventTraits *traits, uint64_t weight);
/* Formats microseconds since 1970 in local time. */
ShortText format_timestamp(uint64_t usec);
/* Returns the user's name, or the uid if it has none. */
ShortText format_user(uint64_t uid);
/* Formats PART as a percentage of WHOLE. It never rounds up to 100% or down to 0%. */
ShortText format_share(uint64_t part, uint64_t whole);

static inline const char *plural(uint64_t n)
{
    return n == 1 ? "" : "s";
}

/* The format_*() functions from here on return strings that the caller frees. Control characters in
 * them are not escaped. */
char *format_command(json_object *command);
/* Describes a system-wide scope, such as "the machine" or "unit cron.service". Returns NULL for any
 * other recording. */
char *format_scope(const RecordingInfo *info);
/* Returns what was profiled: the system-wide scope, or else the command. */
char *format_target(const RecordingInfo *info);
char *format_labels(json_object *labels);
/* Returns a summary such as "2431 samples of cpu-clock, covering 99.9% of 2.43 s CPU time, ...". */
char *format_totals(const RecordingInfo *info);

/* These return a line with the totals of --heap and of --syscalls, or NULL if there are none. */
char *format_heap_totals(const RecordingTotals *totals);
char *format_syscall_totals(const RecordingTotals *totals);

char *format_usage(const ResourceUsage *usage);

/* Whether the recording knows how much CPU time its target used. An imported one does not. */
bool knows_cpu_time(const RecordingInfo *info);

/* These print JSON on one line, and release the caller's reference to it. */
void write_json_line(json_object *json, FILE *stream);
void print_json(json_object *json);

/* Joins the words as in "--a, --b and --c", where PREFIX is "--" and LAST_SEPARATOR is " and ". The
 * caller frees the text. */
char *format_list(const Words *words, const char *prefix, const char *last_separator);
