/* Keeps the store within its limits of age and size.
 *
 * Only finished recordings that are not pinned are removed, and only those of an account that is
 * over its limit or over its share. If that is not enough, its largest running one is truncated.
 * What one account has pinned never counts towards removing another's. */
#pragma once

#include "common/base/error.h"
#include "common/recording/info.h"
#include "daemon/server/store/catalog.h"

typedef struct Server Server;

void retention_init(Server *server);
void retention_done(Server *server);

/* Runs a pass soon. */
void retention_wake(Server *server);

/* Spares a recording for as long as the process that started it lives, and starts no other. */
void retention_hold(Server *server, pid_t client, uint64_t id);

/* Fails if no room could be made for a new recording. */
int retention_admit(Server *server, uid_t account, Error *error);

/* Fails if pins fill the store, and the account has its share of them. */
int retention_admit_pin(Server *server, const RecordingInfo *info, Error *error);

/* With its running recordings. ANY_OWNER stands for all users. */
uint64_t retention_stored(const Server *server, uint64_t account);
uint64_t retention_limit_in_all(const Server *server);
