/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Serves one sampler's requests; see daemon/shared/collector-protocol.h. */
#pragma once

#include "daemon/collector/collector.h"

/* Starts a thread that takes over SOCKET. */
int requests_serve(CollectorState *collector, const CollectorClient *client, int socket);
