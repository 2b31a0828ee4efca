/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The resources that a task, a process or a whole recording has used. The BPF program includes this
 * file too, so it uses only the kernel's types. */
#pragma once

#include <linux/types.h>

typedef struct ResourceUsage {
    __u64 user_nsec, system_nsec;
    __u64 queued_nsec;               /* runnable, but without a CPU */
    __u64 read_bytes, written_bytes; /* through system calls, whether or not a disk was involved */
    __u64 peak_rss_bytes;            /* in a sum, that of the largest process */
} ResourceUsage;

static inline void resource_usage_add(ResourceUsage *sum, const ResourceUsage *more)
{
    sum->user_nsec += more->user_nsec;
    sum->system_nsec += more->system_nsec;
    sum->queued_nsec += more->queued_nsec;
    sum->read_bytes += more->read_bytes;
    sum->written_bytes += more->written_bytes;
    if (more->peak_rss_bytes > sum->peak_rss_bytes)
        sum->peak_rss_bytes = more->peak_rss_bytes;
}

/* Whether a process's resident memory has changed by enough to be noted in its history. */
static inline int rss_has_changed(__u64 before, __u64 now)
{
    __u64 change = before > now ? before - now : now - before;

    return change >= 2UL * 1024 * 1024 && change >= before / 16;
}
