/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Lengths of time and moments, as people type them. All results are in microseconds. */
#pragma once

#include "common/base/error.h"

/* "90", "90s", "1.5h", "2 days", "1h 30m". */
int parse_duration(const char *text, uint64_t *ret, Error *error);

/* A date, a time of today, or both; "yesterday"; "@SECONDS"; or a duration before NOW. Local time
 * unless it names a zone. Counts from 1970. */
int parse_timestamp(const char *text, uint64_t now, uint64_t *ret, Error *error);
