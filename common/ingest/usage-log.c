/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/ingest/usage-log.h"

#include "common/base/alloc.h"
#include "common/base/clock.h"

#define REMEMBER_EXITS_USEC ((int64_t)(60 * USEC_PER_SEC))
/* The time without a CPU gets a row of history when it has grown by this, and by a sixteenth. */
#define QUEUED_STEP_NSEC (20 * NSEC_PER_MSEC)

typedef struct LoggedProcess {
    uint32_t row;
    bool is_forked, has_usage;
    uint64_t queued_nsec;
    HistoryRow last;
} LoggedProcess;

void usage_log_done(UsageLog *log)
{
    MAP_FOREACH(entry, &log->running)
        free(map_pointer(entry->value));
    map_free(&log->running);
    ARRAY_FOREACH(exited, log->exited)
        map_free(exited);
}

void usage_log_begin(UsageLog *log, uint32_t pid, uint32_t row, StreamType type)
{
    LoggedProcess *process = map_get_pointer(&log->running, pid);

    if (!process)
        map_put_pointer(&log->running, pid, process = NEW(LoggedProcess));
    if (type == STREAM_FORK)
        *process = (LoggedProcess){};
    if (process->row == row)
        return;

    /* The memory that a process has between its fork and its exec is its parent's. */
    if (process->has_usage)
        writer_move_usage(log->writer, process->row, row, !process->is_forked);
    process->row = row;
    process->is_forked = type == STREAM_FORK;
    process->last.rss_bytes = 0;
}

static void add_history(UsageLog *log, LoggedProcess *process, uint64_t rss_bytes, int64_t time)
{
    uint64_t queued = process->last.queued_nsec;

    if (!rss_has_changed(process->last.rss_bytes, rss_bytes) &&
        process->queued_nsec < queued + MAX(QUEUED_STEP_NSEC, queued / 16))
        return;

    process->last = (HistoryRow){ process->row, time, rss_bytes, process->queued_nsec };
    writer_add_history(log->writer, &process->last);
}

void usage_log_add(UsageLog *log, const StreamRecord *record, int64_t time)
{
    const StreamUsage *report = &record->usage;
    LoggedProcess *process = map_get_pointer(&log->running, record->pid);
    uint64_t row = process ? process->row
                           : map_get(&log->exited[0], record->pid) ?: map_get(&log->exited[1], record->pid);

    if (row)
        writer_add_usage(log->writer,
                         &(UsageRow){ (uint32_t)row, report->exit_status, report->usage });
    if (!process)
        return;

    process->has_usage = true;
    process->queued_nsec += report->usage.queued_nsec;
    if (report->rss_bytes > 0)
        add_history(log, process, report->rss_bytes, time);
}

void usage_log_end(UsageLog *log, uint32_t pid, int64_t time)
{
    _cleanup_free_ LoggedProcess *process = map_get_pointer(&log->running, pid);
    if (!process)
        return;

    if (time - log->exited_since > REMEMBER_EXITS_USEC) {
        map_free(&log->exited[1]);
        log->exited[1] = TAKE_VALUE(log->exited[0], (Map){});
        log->exited_since = time;
    }
    map_put(&log->exited[0], pid, process->row);
    map_remove(&log->running, pid);
}
