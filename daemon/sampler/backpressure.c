#include "daemon/sampler/backpressure.h"

#include <limits.h>

#include "common/bounds.h"

/* Half of the room is for a recorder that is only held up, as by reading a large binary. */
static const struct {
    unsigned fullness, full_rounds;
    Backpressure backpressure;
} steps[] = {
    { 0, 0, { LIMIT_STACK_BYTES, 1 } }, { 50, 4, { 16 * KIB, 1 } },
    { 60, 6, { 8 * KIB, 1 } },          { 70, UINT_MAX, { 8 * KIB, 2 } },
    { 80, UINT_MAX, { 8 * KIB, 8 } },   { 90, UINT_MAX, { 8 * KIB, 64 } },
};

Backpressure backpressure_choose(unsigned fullness, unsigned full_rounds)
{
    size_t i = 0;

    while (i + 1 < ELEMENTSOF(steps) &&
           (fullness >= steps[i + 1].fullness || full_rounds >= steps[i + 1].full_rounds))
        i++;
    return steps[i].backpressure;
}
