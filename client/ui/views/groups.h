/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A table of recordings with one row for each host, or each value of a label. */
#pragma once

#include "common/base/intern.h"
#include "common/recording/info.h"

typedef struct Group {
    const char *name;
    uint64_t recordings, samples, cpu_nsec, last_usec;
} Group;

/* Set `by` to "host" or "label:NAME", and zero the rest. */
typedef struct Groups {
    const char *by;
    Interner names;
    VECTOR(Group) rows;
} Groups;

void groups_done(Groups *groups);
void groups_add(const RecordingInfo *info, void *groups);

/* Prints the groups, the one with the most CPU time first. Do not call groups_add() afterwards. */
void groups_print(Groups *groups, bool as_json);
