/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Has a static function with the name of one in kinds.c, and the opposite branch. */
#include "kinds.h"

void call_other_file(unsigned long value);

NOINLINE static void namesake(unsigned long value)
{
    if (value % 8 != 0)
        rare(value + 2);
    else
        usual(value + 2);
}

void call_other_file(unsigned long value)
{
    namesake(value);
}
