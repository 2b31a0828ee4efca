/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes what each process has used, and its history: a row whenever its memory, or its time
 * without a CPU, has changed by much. */
#pragma once

#include "common/base/map.h"
#include "common/recording/writer.h"
#include "common/stream/records.h"

/* Set `writer`, and zero the rest. */
typedef struct UsageLog {
    RecordingWriter *writer;

    /* Private. */
    Map running;   /* by pid */
    Map exited[2]; /* rows by pid: the newer and the older */
    int64_t exited_since;
} UsageLog;

void usage_log_done(UsageLog *log);

/* Call this for each new row of a process. TYPE is that of the record that began it. */
void usage_log_begin(UsageLog *log, uint32_t pid, uint32_t row, StreamType type);

/* Handles a STREAM_USAGE. */
void usage_log_add(UsageLog *log, const StreamRecord *record, int64_t time);

/* A process's last report comes after this, once the kernel has freed its memory. */
void usage_log_end(UsageLog *log, uint32_t pid, int64_t time);
