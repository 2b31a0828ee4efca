/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns weights into whole counts, for formats whose readers take each count to weigh the same.
 *
 * The unit is the mean weight of a sample. So the counts add up to the number of samples, and where
 * all samples weigh the same they are the numbers of samples. */
#pragma once

#include "client/analysis/cost.h"

/* What one stack has. */
typedef struct Portion {
    uint32_t id;   /* the caller's; unique within one call */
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

/* Sets each portion's count, to within one of the exact figure. The same holds for the sum of one
 * leaf's portions. It reorders the portions. */
void rounding_apply(Rounding *rounding, Portions *portions);
