/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Parses durations and timestamps as people type them. All results are in microseconds. */
#pragma once

#include "common/base/error.h"

/* Accepts forms such as "90", "90s", "1.5h", "2 days" and "1h 30m". */
int parse_duration(const char *text, uint64_t *ret, Error *error);

/* Accepts a date, a time of day (today's), or both; "yesterday"; "@SECONDS"; or a duration before
 * NOW. TEXT is in local time unless it names a zone. The result counts from 1970. */
int parse_timestamp(const char *text, uint64_t now, uint64_t *ret, Error *error);
