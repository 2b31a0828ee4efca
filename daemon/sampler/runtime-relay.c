/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/runtime-relay.h"

#include <poll.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/sampler/bpf-records.h"
#include "daemon/sampler/collector-client.h"
#include "daemon/shared/runtime/reader.h"

/* A recorder that floods its socket must not keep the sampler from its ring. */
#define REPORTS_AT_ONCE 256
/* By then the recorder has reported the processes that it was told of at the start. */
#define MEMBERS_NSEC (5 * NSEC_PER_SEC)

void runtime_relay_start(RuntimeRelay *relay, Members *members)
{
    *relay = (RuntimeRelay){ FD_RUNTIMES, members, monotonic_nsec() + MEMBERS_NSEC };
}

static void read_sleeping_thread(SleepingThread *thread, RuntimeWalk *walk, Pipeline *pipeline)
{
    const CollectorSample *head = (const CollectorSample *)thread->sample.items;
    const CollectorRecord *record = &head->record;

    if (!off_cpu_has_stack_of(&pipeline->off_cpu, record->tid, record->time))
        return;

    walk->thread =
        (WalkedThread){ record->pid, record->tid, head->thread_pointer, .sp = thread->sp };
    size_t size = runtime_read(walk);

    /* The process may have made itself undumpable since its memory was opened. */
    if (size > 0 && membership_may_read(record->pid)) {
        buffer_append(&thread->runtime, walk->output.words, size);
        bpf_record_take_sleeping_thread(thread, pipeline);
    }
}

static void read_sleeping_threads(Members *members, const RuntimeReport *report, Pipeline *pipeline)
{
    _cleanup_close_ int memory_fd = (int)map_get(&members->memory_fds, report->pid) ?: -1;
    if (memory_fd < 0)
        return;

    _cleanup_free_ RuntimeWalk *walk = NEW(RuntimeWalk);
    walk->layout = report->layout;
    walk->memory_fd = memory_fd;
    map_remove(&members->memory_fds, report->pid);
    VECTOR_FOREACH(thread, &members->sleeping_threads)
        if (((const CollectorRecord *)thread->sample.items)->pid == report->pid)
            read_sleeping_thread(thread, walk, pipeline);
}

void runtime_relay_run(RuntimeRelay *relay, Pipeline *pipeline)
{
    for (int i = 0; i < REPORTS_AT_ONCE && relay->fd >= 0; i++) {
        RuntimeReport report;

        int r = message_receive(relay->fd, &report, sizeof report, NULL);
        if (r == -EAGAIN)
            break;
        if (r <= 0) {
            closep(&relay->fd);
            break;
        }
        collector_call_with(&(CollectorCall){ .type = COLLECT_RUNTIME }, &report, sizeof report,
                            -1);
        if (relay->members)
            read_sleeping_threads(relay->members, &report, pipeline);
    }

    if (relay->members &&
        (relay->members->memory_fds.n == 0 || monotonic_nsec() >= relay->members_expire))
        members_done(TAKE_PTR(relay->members));
}

void runtime_relay_finish(RuntimeRelay *relay)
{
    uint64_t deadline = monotonic_nsec() + LAST_REPORT_MSEC * NSEC_PER_MSEC;

    if (relay->members)
        members_done(TAKE_PTR(relay->members));
    for (uint64_t now; relay->fd >= 0 && (now = monotonic_nsec()) < deadline;) {
        poll(&(struct pollfd){ relay->fd, POLLIN, 0 }, 1,
             (int)((deadline - now) / NSEC_PER_MSEC) + 1);
        runtime_relay_run(relay, NULL);
    }
    closep(&relay->fd);
}
