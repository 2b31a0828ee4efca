/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Works out how this machine can do what a StartSpec asks for: which events to open, how to collect
 * their samples, and how large the ring buffers may be. */
#pragma once

#include "daemon/server/base/config.h"
#include "daemon/server/plan/request.h"
#include "daemon/server/plan/start-spec.h"

typedef struct PlanContext {
    const Config *config;
    const Peer *peer; /* NULL for always-on profiling */
    bool hides_kernel;
    bool has_collector, has_emulator;
    uint64_t ring_bytes_left; /* what is left of the account's ring_memory_per_user */
    const char *unit_cgroup;  /* the cgroup of the spec's unit, if it names one */
} PlanContext;

/* Fails with a ProtocolError. *RET needs request_done() even after a failure. */
int plan_request(const StartSpec *spec, const PlanContext *context, Request *ret, Error *error);
