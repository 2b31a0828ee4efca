/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the account that a uid's resources are charged to: the uid's owner in /etc/subuid, or else
 * the uid itself. */
#pragma once

#include <sys/stat.h>

#include "common/base/vector.h"
#include "daemon/server/base/lookup.h"
#include "daemon/server/base/waiters.h"

typedef struct SubuidRange SubuidRange;

typedef struct SubuidTable {
    const char *path;
    const Resolver *resolver;

    /* Private. */
    VECTOR(SubuidRange) ranges;
    struct stat status; /* of the file when it was read */
    Waiters waiters;    /* those who wait for any owner's name to be looked up */
} SubuidTable;

void subuids_done(SubuidTable *table);

/* Returns -EINPROGRESS while the owner's name is being looked up. Ask again when *RET_WAITERS are
 * woken. */
int subuids_find_account(SubuidTable *table, uid_t uid, uid_t *ret, Waiters **ret_waiters);
