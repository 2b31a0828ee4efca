/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A recording's state in the kernel: its settings, its BPF rings and its members (the tasks that it
 * records). The caller holds the collector's mutex, which the functions that create rings release
 * briefly. */
#pragma once

#include "daemon/collector/collector.h"

/* CGROUP_FD is the cgroup of a system-wide scope, or -1. Returns the descriptor of the sampler's
 * ring, or zero for a recording of counts, which has only totals. The recording needs
 * recording_close() even after a failure. */
int recording_open(CollectorState *collector, CollectedRecording *recording,
                   const CollectorSpec *spec, int cgroup_fd);

/* Frees everything but the rings. Those are left to rings_remove(), which is too slow to call with
 * the mutex held. */
void recording_close(CollectorState *collector, CollectedRecording *recording);

/* Each of these three serves the request of the same name in collector-protocol.h, and returns the
 * number of threads that it applied to. */
int recording_join(CollectorState *collector, CollectedRecording *recording, int pidfd);
int recording_admit(const CollectorState *collector, const CollectedRecording *recording,
                    int pidfd);
int recording_sweep(const CollectorState *collector, const CollectedRecording *recording,
                    uint64_t shortest_wait);

/* Brings the recording up to date, and then pauses or resumes it. */
int recording_set_paused(const CollectorState *collector, const CollectedRecording *recording,
                         bool is_paused);

/* Reports the off-CPU time so far of every member that is in a long wait, unless that was done very
 * recently. */
int recordings_report_off_cpu(CollectorState *collector);

/* Appends a RECORD_OFF_CPU_STACK to OUT for each thread of the process that is off its CPU. */
int recording_snapshot(const CollectorState *collector, const CollectedRecording *recording,
                       int pidfd, Buffer *out);

/* Returns the descriptor of the new ring, or -ENOSPC if the account may have no other size. */
int recording_resize_ring(CollectorState *collector, CollectedRecording *recording,
                          uint64_t wanted);

void recording_read_counters(const CollectorState *collector, const CollectedRecording *recording,
                             CollectorReply *reply);
void recording_measure(const CollectedRecording *recording, uint32_t coverage_event,
                       CollectorReply *reply);
