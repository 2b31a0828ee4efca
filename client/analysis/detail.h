/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Flags for what a view needs to know about each sample, besides its event and weight. A fleet's
 * server sums the samples that differ only in details that were not asked for. */
#pragma once

typedef enum Detail {
    DETAIL_LEAF = 1 << 0,    /* the innermost function */
    DETAIL_CALLERS = 1 << 1, /* the other functions on the stack */
    DETAIL_OFFSETS = 1 << 2, /* the offsets within the functions */
    DETAIL_PROCESS = 1 << 3, /* the process's name */
    DETAIL_ANCESTORS = 1 << 4,
    DETAIL_THREAD = 1 << 5,
    DETAIL_ORIGIN = 1 << 6,   /* user and cgroup */
    DETAIL_INSTANCE = 1 << 7, /* time, CPU and pid, which a fleet does not keep */

    DETAIL_STACK = DETAIL_LEAF | DETAIL_CALLERS,
    DETAIL_ALL = (DETAIL_INSTANCE << 1) - 1,

    DETAIL_ARGUMENTS = 1 << 8,   /* each process's command line, directory and usage */
    DETAIL_NATIVE_LEAF = 1 << 9, /* DETAIL_LEAF is of the innermost frame that is not a script's */
} Detail;
