/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns what a user asks for into a selection of recordings and samples. */
#pragma once

#include "client/analysis/selection.h"
#include "client/fleet/clickhouse.h"
#include "common/base/json.h"

/* A member that was not asked for is zero or NULL. The selection borrows the strings. */
typedef struct Query {
    /* Where the recordings are. */
    const char *socket;
    FleetAddress fleet;

    /* Which recordings to read: either names or a filter. With neither, "last" is read. */
    Words names;         /* ids, "last" and paths; in a fleet also uuids */
    json_object *filter; /* the parameters of profd's List method, plus "host" for a fleet */

    /* What the recordings are read for. */
    bool reads_samples; /* if set, the filter's times and user can apply to samples too */
    bool compares_runs; /* if set, a fleet leaves some recordings unsummed, to show how they vary */
    const char *grouping; /* see grouping.h */

    /* Which samples. */
    const char *event;
    Words processes, threads; /* each word is a comma-separated list */
    Words functions, binaries;
    const char *cpus, *unit, *cgroup;
    bool has_uid, keeps_idle;
    uint32_t uid;
    uint64_t from_usec, to_usec;

    /* How frames get their names. */
    bool shows_inlined, shows_full_names, folds_kernel;
    FrameChoice frames;
    Words debug_directories;
    uint64_t debuginfod_usec;
} Query;

/* Builds the selection. Returns -EINVAL if the query contradicts itself, and -ENOMSG if no
 * recording passes the filter. *RET needs selection_done() even after a failure. */
int query_select(const Query *query, Selection *ret, Error *error);

/* Applies only what the query says about samples and names. The caller adds the recordings. */
int query_prepare(const Query *query, Selection *ret, Error *error);
