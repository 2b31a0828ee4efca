/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Prints each interval of a recording as it ends, from a thread of its own. */
#pragma once

#include <pthread.h>
#include <stdio.h>

#include "client/analysis/counter-set.h"
#include "client/control/remote.h"

typedef struct Follower {
    FILE *stream;
    bool prints_json;

    /* Private. */
    Remote remote;
    int socket; /* a copy that outlasts any failure of `remote` */
    RecordingInfo info;
    CounterSet last;
    pthread_t thread;
    bool is_running;
} Follower;

/* If this fails, the whole recording is one interval. */
void follower_start(Follower *follower, const char *socket, const RecordingInfo *info);

/* Prints what is left. WHOLE is the finished recording's, or NULL. Its figures are spoilt. */
void follower_finish(Follower *follower, CounterSet *whole);
