/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The rights of a client inside a user namespace that another uid owns, as under sbuild or in a
 * rootless container. From outside, its uid may not even read its own processes. So the helpers
 * that work as that client join its namespace, with the capabilities that the client has in it. */
#pragma once

#include "daemon/shared/control.h"

typedef struct UserNamespace {
    int fd; /* negative if the helpers stay in our namespace */

    /* Private. */
    uid_t owner; /* of the outermost namespace below ours */
    uint64_t capabilities;
} UserNamespace;

/* user_namespace_find() and user_namespace_enter() need root, and a process that has one thread. */
UserNamespace user_namespace_find(const Job *job);

/* Enters the namespace, and takes on the job's user and groups. With KEEPS_ROOT_IDS, the real uid
 * stays root's. */
int user_namespace_enter(const UserNamespace *userns, const Job *job, bool keeps_root_ids);

/* Returns the namespace's inode number if the client has CAP_SYS_PTRACE there, or else zero. */
uint32_t user_namespace_with_ptrace(const UserNamespace *userns);

void user_namespace_done(UserNamespace *userns);
