/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/emulator/worker.h"

#include <assert.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/epoll.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/thread.h"
#include "common/perf/ring.h"
#include "daemon/emulator/access.h"
#include "daemon/emulator/emulate.h"
#include "daemon/shared/bpf-ring.h"
#include "daemon/shared/branch-rate.h"
#include "daemon/shared/collector-protocol.h"

/* A wake-up that preempts takes far less, and one that must wait for its turn far more. */
#define FRESH_NSEC (150 * NSEC_PER_USEC)
/* The share of its weight that a stale branch stack keeps, unless too many come in a row. */
#define STALE_SHARE 64
#define STALE_IN_A_ROW_MAX 32
#define THREAD_STACK_BYTES (256 * KIB)
#define IDLE_MSEC 10000

typedef struct Worker {
    EmulatorRing setup;
    bool slows_down;
    int workers_fd, ring_fd;
    BpfRing bpf_ring; /* if it is mapped, the next four are not in use */
    Ring ring;
    uint64_t owed_nsec; /* of CPU time that no branch stack stands for yet */
    uint64_t last_time;
    uint32_t last_tid;
    uint32_t fresh_tid;     /* the thread of the last branch stack that was not stale */
    uint32_t n_stale;       /* how many have been since */
    uint64_t deferred_nsec; /* the weight that they have passed on */
    MemoryCache memories;
    Shadow shadow;
} Worker;

static _Atomic uint64_t branch_stacks_made;

static uint64_t stride(const Worker *worker)
{
    return worker->slows_down ? branch_rate_stride(branch_stacks_made) : 1;
}

/* A write of this size to a pipe is not mixed with another thread's. */
static void send_branch_stack(EmulatedStack *branch_stack)
{
    static_assert(sizeof *branch_stack <= PIPE_BUF, "a trace is one write");

    branch_stack->record.type = STREAM_BRANCH_STACK;
    branch_stack->record.size = sizeof branch_stack->record +
                                branch_stack->record.branch_stack.n_branches * sizeof(StreamBranch);
    if (write_all(FD_STREAM, branch_stack, branch_stack->record.size) < 0)
        _exit(EXIT_SUCCESS);
}

/* Starts a new shadow with the sample's copy of the stack. Returns whether the process still
 * has the same. */
static bool load_stack(Worker *worker, const PerfRecord *record)
{
    const PerfSample *sample = &record->sample;
    uint64_t top = emulate_stack_pointer(sample);
    bool is_same = true;

    shadow_reset(&worker->shadow, memories_find(&worker->memories, record->pid, record->tid));
    for (size_t done = 0, n; done < sample->stack_size; done += n) {
        uint8_t live[SHADOW_ACCESS_MAX];

        n = MIN(sizeof live, sample->stack_size - done);
        is_same &= shadow_read(&worker->shadow, top + done, live, n) == low_bits(n) &&
                   memcmp(live, sample->stack + done, n) == 0;
        shadow_write(&worker->shadow, top + done, sample->stack + done, n, UINT64_MAX);
    }
    return is_same;
}

/* Later memory with earlier registers leads along paths that the program never takes. */
static void load_stale_stack(Worker *worker, const PerfRecord *record)
{
    const PerfSample *sample = &record->sample;
    uint64_t top = emulate_stack_pointer(sample);

    shadow_reset(&worker->shadow, memories_find(&worker->memories, record->pid, record->tid));
    worker->shadow.is_stale = true;
    for (size_t done = 0; done < sample->stack_size; done += SHADOW_ACCESS_MAX)
        shadow_write(&worker->shadow, top + done, sample->stack + done,
                     MIN((size_t)SHADOW_ACCESS_MAX, sample->stack_size - done), UINT64_MAX);
}

static BranchStackKind prepare_memory(Worker *worker, const PerfRecord *record)
{
    if (!emulate_stack_pointer(&record->sample))
        return BRANCH_STACK_UNREAD;

    /* After an exec, or in a new process of the same pid, the old file shows other memory. */
    bool is_same = load_stack(worker, record);
    if (!is_same) {
        int r = memories_renew(&worker->memories, record->pid, record->tid);
        if (r < 0)
            return r == -EACCES ? BRANCH_STACK_UNREAD : BRANCH_STACK_LOST;
        is_same = load_stack(worker, record);
    }
    return is_same && monotonic_nsec() - record->time < FRESH_NSEC ? BRANCH_STACK_EMULATED
                                                                   : BRANCH_STACK_STALE;
}

static uint64_t nsec_per_branch_stack(const Worker *worker)
{
    return stride(worker) * worker->setup.layout.period;
}

/* Tasks have periods of their own. One whose period was changed still reports its first. */
static bool branch_stack_is_due(Worker *worker, const PerfRecord *record)
{
    uint64_t since = record->time - TAKE_VALUE(worker->last_time, record->time);
    uint64_t period = record->sample.period;
    bool is_same_task = TAKE_VALUE(worker->last_tid, record->tid) == record->tid;

    worker->owed_nsec += is_same_task && since < period - period / 16 ? since : period;
    return worker->owed_nsec >= nsec_per_branch_stack(worker);
}

/* Grows while the calling thread does not run. */
static int64_t nsec_off_cpu(void)
{
    return (int64_t)(monotonic_nsec() - clock_nsec(CLOCK_THREAD_CPUTIME_ID));
}

/* A stale branch stack is short, and so says more about time than about counts. It passes most of
 * its weight on to its thread's next one. If another thread's comes first, that weight is lost. */
static uint64_t weigh(Worker *worker, uint32_t tid, BranchStackKind kind, uint64_t nsec)
{
    if (kind == BRANCH_STACK_EMULATED) {
        uint64_t deferred = TAKE_VALUE(worker->deferred_nsec, 0);

        worker->n_stale = 0;
        return TAKE_VALUE(worker->fresh_tid, tid) == tid ? nsec + deferred : nsec;
    }
    if (kind == BRANCH_STACK_STALE && tid == worker->fresh_tid &&
        worker->n_stale < STALE_IN_A_ROW_MAX) {
        worker->n_stale++;
        worker->deferred_nsec += nsec - nsec / STALE_SHARE;
        return nsec / STALE_SHARE;
    }
    return kind == BRANCH_STACK_LOST ? 1 : nsec;
}

static void make_branch_stack(Worker *worker, const PerfRecord *record, uint64_t weight)
{
    EmulatedStack branch_stack = {
        .record = { .time = record->time, .pid = record->pid, .tid = record->tid }
    };
    StreamBranchStack *out = &branch_stack.record.branch_stack;
    int64_t off_cpu_before = nsec_off_cpu();

    out->kind = prepare_memory(worker, record);
    if (out->kind == BRANCH_STACK_EMULATED) {
        emulate(record, &worker->shadow, EMULATED_BRANCHES_MAX, &branch_stack);

        /* If this thread was preempted meanwhile, the sampled one may have run. */
        if (nsec_off_cpu() - off_cpu_before > (int64_t)FRESH_NSEC)
            out->kind = BRANCH_STACK_STALE;
    }
    if (out->kind == BRANCH_STACK_STALE) {
        load_stale_stack(worker, record);
        emulate(record, &worker->shadow, EMULATED_BRANCHES_MAX, &branch_stack);
    }
    out->weight = weigh(worker, record->tid, out->kind, weight);
    send_branch_stack(&branch_stack);
}

static void take_perf_record(Worker *worker, const PerfRecord *record)
{
    if (record->type == PERF_RECORD_LOST) {
        EmulatedStack loss = { .record.time = record->time };

        loss.record.branch_stack.kind = BRANCH_STACK_LOST;
        loss.record.branch_stack.weight = record->lost / stride(worker);
        send_branch_stack(&loss);
    } else if (record->type == PERF_RECORD_SAMPLE && branch_stack_is_due(worker, record)) {
        uint64_t weight = nsec_per_branch_stack(worker);

        worker->owed_nsec -= MIN(worker->owed_nsec, weight);
        branch_stacks_made++;
        make_branch_stack(worker, record, weight);
    }
}

static void read_perf_ring(Worker *worker)
{
    ring_snapshot(&worker->ring);
    for (const struct perf_event_header *raw; (raw = ring_peek(&worker->ring));
         ring_advance(&worker->ring, raw)) {
        PerfRecord record;

        if (perf_record_decode(&worker->setup.layout, raw, raw->size, &record) == 0)
            take_perf_record(worker, &record);
    }
    ring_release(&worker->ring);

    /* CPU time passes no faster than real time, so samples that will be skipped need not wake
     * us. */
    uint64_t wanted = nsec_per_branch_stack(worker), period = worker->setup.layout.period;
    uint64_t nsec = wanted - MIN(wanted, worker->owed_nsec + period);
    if (nsec > period && worker->owed_nsec < period)
        nanosleep(&(struct timespec){ (time_t)(nsec / NSEC_PER_SEC), (long)(nsec % NSEC_PER_SEC) },
                  NULL);
}

/* The collector lowers the rate itself, and tells how many ticks each trigger stands for. */
static void read_bpf_ring(Worker *worker)
{
    size_t size;

    for (const void *raw; (raw = bpf_ring_peek(&worker->bpf_ring, &size));) {
        PerfRecord record;

        if (collector_decode_sample(raw, size, true, &record) >= 0) {
            record.sample.stack_size = MIN(record.sample.stack_size, TRIGGER_STACK_BYTES);
            make_branch_stack(worker, &record, record.sample.period * worker->setup.layout.period);
        }
        bpf_ring_advance(&worker->bpf_ring);
        bpf_ring_release(&worker->bpf_ring);
    }
}

/* Has the next sample on the worker's CPU start a thread. OPERATION is epoll_ctl()'s. */
static int watch_ring(Worker *worker, int operation)
{
    struct epoll_event watch = { .events = EPOLLIN | EPOLLONESHOT, .data.ptr = worker };

    return epoll_ctl(worker->workers_fd, operation, worker->ring_fd, &watch) < 0 ? negative_errno()
                                                                                 : 0;
}

/* Where a cpuset forbids this, branch stacks are merely stale. */
static void move_to_cpu(uint32_t cpu)
{
    size_t size = CPU_ALLOC_SIZE(cpu + 1);
    _cleanup_free_ cpu_set_t *cpus = must_calloc(1, size);

    CPU_SET_S(cpu, size, cpus);
    sched_setaffinity(0, size, cpus);
}

static void *run(void *userdata)
{
    Worker *worker = userdata;
    struct pollfd watch = { worker->ring_fd, POLLIN, 0 };

    move_to_cpu(worker->setup.cpu);
    do {
        (worker->bpf_ring.size > 0 ? read_bpf_ring : read_perf_ring)(worker);

        /* The sampler has gone. */
        if (poll(&watch, 1, IDLE_MSEC) > 0 && !(watch.revents & POLLIN))
            return NULL;
    } while (watch.revents);

    memories_done(&worker->memories);
    shadow_done(&worker->shadow);
    watch_ring(worker, EPOLL_CTL_MOD);
    return NULL;
}

/* An emulator that fails ends its recording as interrupted. */
static void *dispatch(void *workers_fd)
{
    for (;;) {
        struct epoll_event ready;

        if (epoll_wait((int)(intptr_t)workers_fd, &ready, 1, -1) == 1 &&
            thread_start(THREAD_STACK_BYTES, run, ready.data.ptr, NULL) < 0)
            _exit(EXIT_FAILURE);
    }
    return NULL;
}

int workers_init(void)
{
    int fd = epoll_create1(EPOLL_CLOEXEC);

    return fd < 0 ? negative_errno() : fd;
}

int workers_add(int workers_fd, const SamplerJob *job, const EmulatorRing *ring, int ring_fd)
{
    _cleanup_free_ Worker *worker = NEW(Worker);

    *worker = (Worker){ .setup = *ring,
                        .slows_down = job->rate_is_default,
                        .workers_fd = workers_fd,
                        .ring_fd = ring_fd };
    int r = ring->bpf_bytes ? bpf_ring_map(&worker->bpf_ring, ring_fd, ring->bpf_bytes)
                            : ring_map(&worker->ring, ring_fd, TRIGGER_RING_BYTES);
    r = r ?: watch_ring(worker, EPOLL_CTL_ADD);
    if (r == 0)
        TAKE_PTR(worker);
    return r;
}

int workers_start(int workers_fd)
{
    return thread_start(THREAD_STACK_BYTES, dispatch, (void *)(intptr_t)workers_fd, NULL);
}
