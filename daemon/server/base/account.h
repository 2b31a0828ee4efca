/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An account is the unit to which limits apply: a uid together with its sub-uids. This tracks the
 * resources that each account currently holds. */
#pragma once

#include <sys/types.h>

#include "common/base/map.h"
#include "daemon/server/base/scheduler.h"

typedef struct Account {
    uid_t uid;
    uint64_t connections;
    uint64_t running;
    uint64_t ring_bytes;
    uint64_t sending_bytes; /* of files that its clients have yet to read */
    TurnQueue turns[N_PRIORITIES];
} Account;

/* Finds or creates the account of UID in ACCOUNTS, a map by uid. */
Account *account_get(Map *accounts, uid_t uid);

/* Frees the account if it holds nothing. */
void account_release(Map *accounts, Account *account);
