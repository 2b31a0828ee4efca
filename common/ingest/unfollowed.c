/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/ingest/unfollowed.h"

#include "common/base/alloc.h"

#define ROWS_MAX 32

void unfollowed_done(Unfollowed *unfollowed)
{
    interner_free(&unfollowed->written);
}

void unfollowed_add(Unfollowed *unfollowed, EventKind kind, const char *program, const char *reason)
{
    StackAssembler *assembler = unfollowed->assembler;
    uint32_t known = interner_count(&unfollowed->written), event = assembler->event_of_kind[kind];

    if (!event)
        return;

    /* A program that is hidden from both kinds counts once. */
    unfollowed->n_by_kind[kind]++;
    assembler->totals->unfollowed_programs =
        MAX(assembler->totals->unfollowed_programs, unfollowed->n_by_kind[kind]);

    _cleanup_free_ char *text = must_asprintf("%s %s", program, reason);
    if (known < ROWS_MAX && intern(&unfollowed->written, kind, text) > known)
        writer_add_problem(assembler->tree->writer, &(ProblemRow){ event, NOT_FOLLOWED, text });
}
