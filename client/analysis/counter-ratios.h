/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The ratios that people read beside a count. */
#pragma once

#include "client/analysis/counter-set.h"

typedef struct Ratio {
    const char *key;   /* for scripts; NULL if there is no ratio */
    const char *words; /* that follow the number */
    bool is_share;
    double value;
    bool is_estimate; /* its two sides were not counted together */
} Ratio;

/* One for each of the counter set's figures, which the caller frees. USEC is the time that they
 * cover. */
Ratio *ratios_make(const CounterSet *set, uint64_t usec);
