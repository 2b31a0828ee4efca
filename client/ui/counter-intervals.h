/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Implements `stat --interval`: a thread follows a running recording, and prints the counts of each
 * interval as it ends. */
#pragma once

#include <pthread.h>
#include <stdio.h>

#include "client/analysis/counter-set.h"
#include "client/control/remote.h"

typedef struct IntervalPrinter {
    FILE *stream;
    bool prints_json;

    /* Private. */
    Remote remote;
    int socket; /* a duplicate of `remote.fd`, which stays open if `remote` fails */
    RecordingInfo info;
    CounterSet last;
    pthread_t thread;
    bool is_running;
} IntervalPrinter;

/* Starts the thread. If that fails, interval_printer_finish() prints the whole recording as one
 * interval. */
void interval_printer_start(IntervalPrinter *intervals, const char *socket,
                            const RecordingInfo *info);

/* Stops the thread, and prints the last interval from WHOLE, the counter set of the finished
 * recording, unless that is NULL. This overwrites WHOLE's counter values, so compute them
 * afterwards. */
void interval_printer_finish(IntervalPrinter *intervals, CounterSet *whole);
