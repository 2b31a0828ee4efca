/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Who is at the other end of a connection, as the kernel tells it. */
#pragma once

#include <sys/types.h>

#include "common/base/macro.h"

typedef struct Peer {
    pid_t pid; /* zero if the peer is outside our PID namespace */
    uid_t uid;
    gid_t gid;
    gid_t *groups;
    size_t n_groups;
} Peer;

int peer_identify(int socket, Peer *ret);
void peer_done(Peer *peer);

bool peer_in_group(const Peer *peer, gid_t group);
