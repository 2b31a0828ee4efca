/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Walks whichever runtime a layout is of. */
#pragma once

#include "daemon/shared/runtime/go.h"
#include "daemon/shared/runtime/perl.h"
#include "daemon/shared/runtime/python.h"

/* Fills in the walk's output. Returns its size in bytes. */
WALK_FUNCTION __u32 walk_runtime(RuntimeWalk *walk)
{
    if (!walk)
        return 0;

    begin_steps(walk);
    walk->output.head.layout = walk->layout;
    walk->output.head.is_cut = false;
    walk->n_words = WALK_HEAD_WORDS;
    walk->signature = walk->stack_top = 0;

    if (walk->layout.kind == RUNTIME_PYTHON)
        walk_python(walk);
    else if (walk->layout.kind == RUNTIME_PERL)
        walk_perl(walk);
    else if (walk->layout.kind == RUNTIME_GO)
        walk_go(walk);

    if (walk->n_words == WALK_HEAD_WORDS)
        walk->n_words = 0;
    return 8 * walk->n_words;
}
