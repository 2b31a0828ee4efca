/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Derives the ratios that `stat` shows beside its counts, such as instructions per cycle. */
#pragma once

#include "client/analysis/counter-set.h"

typedef struct Ratio {
    const char *key;   /* its name in JSON; NULL if there is no ratio */
    const char *words; /* the text that follows the number */
    bool is_share;
    double value;
    bool is_estimate; /* numerator and denominator were not counted at the same time */
} Ratio;

/* Returns an array with a ratio for each of the set's counter values. The caller frees it. USEC is
 * the time that the values cover. */
Ratio *ratios_make(const CounterSet *set, uint64_t usec);
