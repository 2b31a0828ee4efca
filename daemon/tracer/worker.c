#include "daemon/tracer/worker.h"

#include <assert.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/shared/pace.h"
#include "daemon/shared/ring.h"
#include "daemon/tracer/access.h"
#include "daemon/tracer/emulate.h"

/* A wake-up that preempts takes far less, and one that must wait for its turn far more. */
#define FRESH_NSEC (150 * NSEC_PER_USEC)
#define STALE_BRANCHES 16
#define THREAD_STACK_BYTES (256 * KIB)

typedef struct Worker {
    TracerRing setup;
    bool slows_down;
    int ring_fd;
    Ring ring;
    uint64_t owed_nsec; /* of CPU time that no trace stands for yet */
    uint64_t last_time;
    uint32_t last_tid;
    Memories memories;
    Shadow shadow;
} Worker;

static _Atomic uint64_t traces_made;

static uint64_t stride(const Worker *worker)
{
    return worker->slows_down ? pace_stride(traces_made) : 1;
}

/* A write of this size to a pipe is not mixed with another thread's. */
static void send_trace(Trace *trace)
{
    static_assert(sizeof *trace <= PIPE_BUF, "a trace is one write");

    trace->record.type = CLEAN_TRACE;
    trace->record.size =
        sizeof trace->record + trace->record.trace.n_branches * sizeof(CleanBranch);
    if (write_all(FD_STREAM, trace, trace->record.size) < 0)
        _exit(EXIT_SUCCESS);
}

/* Starts a new shadow with the sample's copy of the stack. Returns whether FD shows the same. */
static bool load_stack(Worker *worker, const PerfSample *sample, int fd)
{
    uint64_t top = emulate_stack_pointer(sample);
    bool is_same = fd >= 0;

    shadow_reset(&worker->shadow, fd);
    for (size_t done = 0, n; done < sample->stack_size; done += n) {
        uint8_t live[SHADOW_ACCESS_MAX];

        n = MIN(sizeof live, sample->stack_size - done);
        is_same &= shadow_read(&worker->shadow, top + done, live, n) == low_bits(n) &&
                   memcmp(live, sample->stack + done, n) == 0;
        shadow_write(&worker->shadow, top + done, sample->stack + done, n, UINT64_MAX);
    }
    return is_same;
}

static TraceKind prepare_memory(Worker *worker, const PerfRecord *record)
{
    if (!emulate_stack_pointer(&record->sample))
        return TRACE_UNREAD;

    /* After an exec, or in a new process of the same pid, the old file shows other memory. */
    bool is_same =
        load_stack(worker, &record->sample, memories_find(&worker->memories, record->pid));
    if (!is_same) {
        int fd = memories_open(&worker->memories, record->pid, record->tid);
        if (fd < 0)
            return fd == -EACCES ? TRACE_UNREAD : TRACE_LOST;
        is_same = load_stack(worker, &record->sample, fd);
    }
    return is_same && monotonic_nsec() - record->time < FRESH_NSEC ? TRACE_EMULATED : TRACE_STALE;
}

static uint64_t nsec_per_trace(const Worker *worker)
{
    return stride(worker) * worker->setup.layout.period;
}

/* Tasks have periods of their own. One whose period was changed still reports its first. */
static bool trace_is_due(Worker *worker, const PerfRecord *record)
{
    uint64_t since = record->time - TAKE_VALUE(worker->last_time, record->time);
    uint64_t period = record->sample.period;
    bool is_same_task = TAKE_VALUE(worker->last_tid, record->tid) == record->tid;

    worker->owed_nsec += is_same_task && since < period - period / 16 ? since : period;
    return worker->owed_nsec >= nsec_per_trace(worker);
}

static void take(Worker *worker, const PerfRecord *record)
{
    Trace trace = { .record = { .time = record->time, .pid = record->pid, .tid = record->tid } };
    CleanTrace *out = &trace.record.trace;

    if (record->type == PERF_RECORD_LOST) {
        out->kind = TRACE_LOST;
        out->weight = record->lost / stride(worker);
    } else if (record->type == PERF_RECORD_SAMPLE && trace_is_due(worker, record)) {
        out->kind = prepare_memory(worker, record);
        out->weight = nsec_per_trace(worker);
        worker->owed_nsec -= MIN(worker->owed_nsec, out->weight);
        if (out->kind == TRACE_LOST)
            out->weight = 1;
        else if (out->kind != TRACE_UNREAD)
            emulate(record, &worker->shadow,
                    out->kind == TRACE_STALE ? STALE_BRANCHES : TRACE_BRANCHES_MAX, &trace);
        traces_made++;
    } else {
        return;
    }
    send_trace(&trace);
}

/* CPU time passes no faster than real time, so samples that will be skipped need not wake us. */
static void await_sample(Worker *worker)
{
    uint64_t wanted = nsec_per_trace(worker), period = worker->setup.layout.period;
    uint64_t nsec = wanted - MIN(wanted, worker->owed_nsec + period);

    if (nsec > period && worker->owed_nsec < period)
        nanosleep(&(struct timespec){ (time_t)(nsec / NSEC_PER_SEC), (long)(nsec % NSEC_PER_SEC) },
                  NULL);

    /* The sampler has gone. */
    struct pollfd watch = { worker->ring_fd, POLLIN, 0 };
    if (poll(&watch, 1, -1) > 0 && !(watch.revents & POLLIN))
        pthread_exit(NULL);
}

static void *run(void *userdata)
{
    Worker *worker = userdata;
    size_t size = CPU_ALLOC_SIZE(worker->setup.cpu + 1);
    cpu_set_t *cpus = must_calloc(1, size);

    /* Where a cpuset forbids this, traces are merely stale. */
    CPU_SET_S(worker->setup.cpu, size, cpus);
    sched_setaffinity(0, size, cpus);
    free(cpus);

    for (;; await_sample(worker)) {
        ring_snapshot(&worker->ring);
        for (const struct perf_event_header *raw; (raw = ring_peek(&worker->ring));
             ring_advance(&worker->ring, raw)) {
            PerfRecord record;

            if (perf_record_decode(&worker->setup.layout, raw, raw->size, &record) == 0)
                take(worker, &record);
        }
        ring_release(&worker->ring);
    }
    return NULL;
}

int worker_start(const SamplerJob *job, const TracerRing *ring, int ring_fd)
{
    _cleanup_free_ Worker *worker = NEW(Worker);
    pthread_attr_t attributes;
    pthread_t thread;

    *worker = (Worker){ .setup = *ring, .slows_down = job->rate_is_default, .ring_fd = ring_fd };
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

    int r = ring_map(&worker->ring, ring_fd, TRIGGER_RING_BYTES)
                ?: -pthread_create(&thread, &attributes, run, worker);
    pthread_attr_destroy(&attributes);
    if (r == 0)
        TAKE_PTR(worker);
    return r;
}
