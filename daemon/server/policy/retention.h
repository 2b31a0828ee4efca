/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keeps the store of recordings within its limits of age and size.
 *
 * Only finished recordings that are not pinned are removed, and only those of an account (a user
 * with their sub-uids) that is over its own limit or over its share of a full store. If that is not
 * enough, the account's largest running recording is truncated. What one account has pinned never
 * counts towards removing another's recordings. */
#pragma once

#include "common/base/error.h"
#include "common/recording/info.h"
#include "daemon/server/run/supervisor.h"
#include "daemon/server/store/catalog.h"

typedef struct Retention {
    /* Private. */
    Supervisor *supervisor;
    struct event *timer;
    Map held_by_client; /* from a client's pid to the id of the last recording that it started */
} Retention;

/* From this call on, retention also spares each new recording for as long as the process that
 * started it lives and starts no other. */
void retention_init(Retention *retention, Supervisor *supervisor);
void retention_done(Retention *retention);

/* Schedules a pass over the store, to run soon. */
void retention_wake(Retention *retention);

/* Fails if no room could be made for a new recording. */
int retention_admit(Retention *retention, uid_t account, Error *error);

/* Fails if pinned recordings fill the store, and the account already has its share of them. */
int retention_admit_pin(Retention *retention, const RecordingInfo *info, Error *error);

/* Returns the bytes that the account has stored, including its running recordings. ANY_OWNER stands
 * for all users. */
uint64_t retention_stored(const Retention *retention, uint64_t account);
uint64_t retention_limit_in_all(const Retention *retention);
