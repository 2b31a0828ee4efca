/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The resolver is a process that looks names up for profd: users, groups and systemd's units. An
 * NSS module may block, and may make any system call, so this happens neither in the event loop
 * nor under profd's seccomp filter. */
#pragma once

#include "daemon/server/base/config.h"

/* A lookup is given up after this long. profctl waits 20 seconds for a recording to start. */
#define LOOKUP_SECONDS 15

typedef enum LookupKind {
    LOOKUP_SETTINGS, /* profd.conf, whose names are resolved as it is read */
    LOOKUP_USER,
    LOOKUP_UNIT,
} LookupKind;

/* A request to the resolver. It is sent with the socket on which its LookupResult is to come
 * back. */
typedef struct LookupRequest {
    LookupKind kind;
    char name[NAME_MAX + 1];
} LookupRequest;

typedef struct LookupResult {
    int code; /* zero, or the negative errno that `error` explains; -ENOENT for an unknown name */
    Error error;
    union {
        Config config;
        uid_t uid;
        char cgroup[PATH_MAX];
    };
} LookupResult;

/* Forks the resolver, and returns the socket for requests. The resolver ends when that socket is
 * closed. The arguments are those for config_load(). */
int resolver_start(const char *config_path, bool is_required);
