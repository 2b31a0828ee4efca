/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Two ways back to a function's first instruction: a loop of 50 rounds, and recursion. */
#include "work.h"

static struct link {
    struct link *volatile next;
} chain[50];

KEEP static void loops(struct link *link)
{
    do
        link = link->next;
    while (link);
}

KEEP static void recurses(struct link *link)
{
    if (link->next)
        recurses(link->next);
    NO_TAIL_CALL();
}

int main(void)
{
    for (int i = 0; i < 49; i++)
        chain[i].next = &chain[i + 1];
    for (int i = 0; i < 2000000; i++) {
        loops(chain);
        recurses(chain + 40);
    }
    return 0;
}
