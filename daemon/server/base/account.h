/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What each uid, with its sub-uids, holds at the moment. */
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

/* ACCOUNTS is by uid. */
Account *account_get(Map *accounts, uid_t uid);

/* Frees the account if it holds nothing. */
void account_release(Map *accounts, Account *account);
