/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keeps the store within its limits of age and size.
 *
 * Only finished recordings that are not pinned are removed, and only those of an account that is
 * over its limit or over its share. If that is not enough, its largest running one is truncated.
 * What one account has pinned never counts towards removing another's. */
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

/* From then on it also spares each new recording for as long as the process that started it lives
 * and starts no other. */
void retention_init(Retention *retention, Supervisor *supervisor);
void retention_done(Retention *retention);

/* Runs a pass soon. */
void retention_wake(Retention *retention);

/* Fails if no room could be made for a new recording. */
int retention_admit(Retention *retention, uid_t account, Error *error);

/* Fails if pins fill the store, and the account has its share of them. */
int retention_admit_pin(Retention *retention, const RecordingInfo *info, Error *error);

/* With its running recordings. ANY_OWNER stands for all users. */
uint64_t retention_stored(const Retention *retention, uint64_t account);
uint64_t retention_limit_in_all(const Retention *retention);
