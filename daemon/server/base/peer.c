/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/base/peer.h"

#include <sys/socket.h>

#include "common/base/alloc.h"

int peer_identify(int socket, Peer *ret)
{
    struct ucred credentials;
    socklen_t size = sizeof credentials;

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
        return negative_errno();

    size = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 && errno != ERANGE)
        return negative_errno();

    _cleanup_free_ gid_t *groups = must_calloc(size, 1);
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        return negative_errno();

    *ret = (Peer){ credentials.pid, credentials.uid, credentials.gid, TAKE_PTR(groups),
                   size / sizeof(gid_t) };
    return 0;
}

void peer_done(Peer *peer)
{
    free(TAKE_PTR(peer->groups));
}

bool peer_in_group(const Peer *peer, gid_t group)
{
    for (size_t i = 0; i < peer->n_groups; i++)
        if (peer->groups[i] == group)
            return true;
    return peer->gid == group;
}
