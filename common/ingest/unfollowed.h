/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Notes the programs whose allocations or system calls are missing, as rows of `problems`. */
#pragma once

#include "common/ingest/sample-stack.h"

#define UNFOLLOWED_HIDDEN "is setuid, or you may not read it"
#define UNFOLLOWED_UNDUMPABLE "made itself non-dumpable, which hides the rest of its run"

/* Set `assembler`, and zero the rest. */
typedef struct Unfollowed {
    StackAssembler *assembler;

    /* Private. */
    Interner written; /* by their kind of event */
    uint64_t n_by_kind[N_EVENT_KINDS];
} Unfollowed;

void unfollowed_done(Unfollowed *unfollowed);

/* Does nothing if the recording has no event of this kind. REASON follows the program's name. */
void unfollowed_add(Unfollowed *unfollowed, EventKind kind, const char *program,
                    const char *reason);
