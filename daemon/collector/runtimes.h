/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tells the BPF program which processes have a language runtime, and its layout.
 *
 * The collector reads no binary. A recorder does, and reports each mapping of a runtime through its
 * sampler. That takes longer than many a script runs. So the collector remembers the file, and from
 * then on recognizes its mappings by itself. What a user's recorders report is applied only to
 * processes in that user's recordings. */
#pragma once

#include "daemon/collector/collector.h"

/* Handles a report from RECORDING's recorder, which is not trusted. */
void runtimes_take_report(CollectorState *collector, const CollectedRecording *recording,
                          const RuntimeReport *report);

/* Handles the MMAP2 record of a process that RECORDING follows. */
void runtimes_take_mapping(const CollectorState *collector, const CollectedRecording *recording,
                           const PerfRecord *record);
