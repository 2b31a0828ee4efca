/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The few changes that would shorten a build most. Each saving is an upper bound, and two can be of
 * the same time. */
#pragma once

#include "client/analysis/build.h"

typedef struct Finding {
    const char *kind; /* a word for scripts; docs/builds.md lists them */
    uint64_t usec;    /* the wall time that it would save */
    uint32_t step;    /* the one that it is about, or zero */
    char *text;
} Finding;

typedef VECTOR(Finding) Findings;

/* Returns them with the largest saving first. */
Findings findings_make(const Build *build);
void findings_done(Findings *findings);
