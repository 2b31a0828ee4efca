/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Walks whichever runtime a layout is of. */
#pragma once

#include "daemon/shared/runtime/go.h"
#include "daemon/shared/runtime/perl.h"
#include "daemon/shared/runtime/python.h"

/* Fills in the walk's output. Returns its size in bytes. */
WALK_FUNCTION __u32 walk_runtime(RuntimeWalk *walk)
{
    const __u32 head_words = sizeof(RuntimeState) / 8;

    if (!walk)
        return 0;

    walk->output.head = (RuntimeState){ walk->layout.anchor, walk->layout.id, false };
    walk->n_words = head_words;
    walk->signature = walk->stack_top = walk->n_frames = 0;
    for (int i = 0; i < WALK_TEXTS; i++)
        walk->texts[i].address = 0;

    if (walk->layout.kind == RUNTIME_PYTHON)
        walk_python(walk);
    else if (walk->layout.kind == RUNTIME_PERL)
        walk_perl(walk);
    else if (walk->layout.kind == RUNTIME_GO)
        walk_go(walk);

    if (walk->n_words == head_words)
        walk->n_words = 0;
    return 8 * walk->n_words;
}
