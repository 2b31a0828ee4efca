/* A recording's state in the kernel: its settings, its rings and its members. */
#pragma once

#include "daemon/collector/collector.h"

/* CGROUP_FD is that of a system-wide scope, or -1. Returns the descriptor of the sampler's ring.
 * The recording needs recording_close() even after a failure. */
int recording_open(Collector *collector, Recording *recording, const CollectorSpec *spec,
                   int cgroup_fd);

/* Leaves only the rings, which rings_remove() takes its time over. */
void recording_close(Collector *collector, Recording *recording);

/* These return the number of threads that they applied to. */
int recording_join(Collector *collector, Recording *recording, int pidfd);
int recording_admit(const Collector *collector, const Recording *recording, int pidfd);
int recording_sweep(const Collector *collector, const Recording *recording, uint64_t shortest_wait);

/* One sweep serves all recordings. */
int recordings_report_waits(Collector *collector);

/* Has its sampler ask for what is new. */
void recording_wake(Recording *recording);

int recording_snapshot(const Collector *collector, const Recording *recording, int pidfd,
                       Buffer *out);

/* Returns the descriptor of the new ring, or -ENOSPC if the account may have no other size. */
int recording_resize_ring(const Collector *collector, Recording *recording, uint64_t wanted);

void recording_read_counters(const Collector *collector, const Recording *recording,
                             CollectorReply *reply);
void recording_measure(const Recording *recording, uint32_t gauge, CollectorReply *reply);
