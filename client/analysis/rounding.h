/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns weights into whole counts, for formats whose readers take each count to weigh the same.
 *
 * The unit is the mean weight of a sample. So the counts add up to the number of samples, and where
 * all samples weigh the same they are the numbers of samples. */
#pragma once

#include "client/analysis/cost.h"

/* The samples of one stack. */
typedef struct Portion {
    uint32_t id;   /* chosen by the caller; unique within one call */
    uint32_t leaf; /* any number that stands for its innermost function */
    Cost cost;
    uint64_t count; /* the result */
} Portion;

typedef VECTOR(Portion) Portions;

/* Set `all`, and zero the rest. */
typedef struct Rounding {
    Cost all; /* of the whole profile */

    /* Private. */
    uint64_t weight, count; /* of the portions so far */
} Rounding;

/* Sets each portion's count to within one of the exact value. The sum over the portions of one leaf
 * is within one too. Reorders PORTIONS. */
void rounding_apply(Rounding *rounding, Portions *portions);
