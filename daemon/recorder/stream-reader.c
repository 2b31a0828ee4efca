#include "daemon/recorder/stream-reader.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "daemon/recorder/arguments.h"
#include "daemon/recorder/backlog.h"
#include "daemon/recorder/finder.h"

#define READ_BYTES (256 * KIB)

/* To wake for each trace would take more of the target's time. */
#define TRACER_TICK_MSEC 20

/* Past this we stop reading. The rings then fill, and the kernel counts what it drops. */
#define BACKLOG_BYTES_MAX (64 * MIB)

struct Intake {
    int fd, tracer_fd;
    bool reads_arguments;
    ArgumentReader arguments;
    Arena *arena;
    Finder finder;
    TraceBacklog traces;

    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    STAILQ_HEAD(, Batch) queue;
    size_t backlog;
    bool ended;
};

void batch_free(Batch *batch)
{
    VECTOR_FOREACH(file, &batch->files)
        mapped_file_unref(*file);
    vector_free(&batch->files);
    vector_free(&batch->records);
    free(batch);
}

static void set_backlog(Intake *intake, size_t bytes)
{
    intake->backlog = bytes;
    intake->arena->backlog_percent = (uint8_t)MIN(100 * bytes / BACKLOG_BYTES_MAX, 100);
}

/* NULL ends the queue. */
static void enqueue(Intake *intake, Batch *batch)
{
    pthread_mutex_lock(&intake->mutex);
    while (intake->backlog > BACKLOG_BYTES_MAX)
        pthread_cond_wait(&intake->changed, &intake->mutex);

    if (batch) {
        STAILQ_INSERT_TAIL(&intake->queue, batch, link);
        set_backlog(intake, intake->backlog + batch->records.n);
        intake->arena->has_read = true;
    } else {
        intake->ended = true;
    }
    pthread_mutex_unlock(&intake->mutex);
    pthread_cond_signal(&intake->changed);
}

/* Moves the whole records out of INPUT. */
static int take_records(Intake *intake, Buffer *input)
{
    Batch *batch = NEW(Batch);
    CleanView view;
    size_t used = 0;
    int size;

    VECTOR_RESERVE(&batch->records, input->n);
    for (; (size = clean_record_parse(input->items + used, input->n - used, &view)) > 0;
         used += size) {
        MappedFile *file = finder_take(&intake->finder, &view);
        if (file)
            VECTOR_PUSH(&batch->files, file);
        backlog_release(&intake->traces, view.record.time, &batch->records);
        if (view.record.type != CLEAN_ARGUMENTS)
            buffer_append(&batch->records, input->items + used, size);
        if (intake->reads_arguments)
            arguments_take(&intake->arguments, &view, &batch->records);
    }
    input->n -= used;
    memmove(input->items, input->items + used, input->n);
    enqueue(intake, batch);
    return size;
}

/* Returns once the sampler's stream has more. */
static void read_traces_meanwhile(Intake *intake)
{
    struct pollfd watches[] = { { intake->fd, POLLIN, 0 }, { intake->tracer_fd, POLLIN, 0 } };

    while (poll(watches, 1, TRACER_TICK_MSEC) == 0) {
        backlog_read(&intake->traces, intake->tracer_fd);

        /* While no trace is waiting, the target is idle or is not traced. */
        if (intake->traces.waiting.n == 0)
            poll(watches, ELEMENTSOF(watches), -1);
    }
}

static ssize_t read_stream(Intake *intake, Buffer *input)
{
    if (intake->tracer_fd >= 0)
        read_traces_meanwhile(intake);

    VECTOR_RESERVE(input, READ_BYTES);
    ssize_t n = TEMP_FAILURE_RETRY(read(intake->fd, input->items + input->n, READ_BYTES));
    if (intake->tracer_fd >= 0)
        backlog_read(&intake->traces, intake->tracer_fd);
    return n;
}

static void *run(void *userdata)
{
    Intake *intake = userdata;
    _cleanup_vector_ Buffer input = {};

    do {
        ssize_t n = read_stream(intake, &input);
        if (n <= 0)
            break;
        input.n += n;
    } while (take_records(intake, &input) == 0);

    enqueue(intake, NULL);
    return NULL;
}

int intake_start(const RecorderJob *job, Arena *arena, Intake **ret)
{
    _cleanup_free_ Intake *intake = NEW(Intake);

    intake->finder.has_opener = job->has_opener;
    intake->reads_arguments = job->reads_arguments;
    intake->arena = arena;
    intake->fd = FD_STREAM;
    intake->tracer_fd = job->has_tracer ? FD_TRACER : -1;
    if (job->has_tracer && fcntl(FD_TRACER, F_SETFL, O_NONBLOCK) < 0)
        return negative_errno();
    pthread_mutex_init(&intake->mutex, NULL);
    pthread_cond_init(&intake->changed, NULL);
    STAILQ_INIT(&intake->queue);
    finder_start(&intake->finder);

    int r = -pthread_create(&intake->thread, NULL, run, intake);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(intake);
    return 0;
}

void intake_free(Intake *intake)
{
    pthread_join(intake->thread, NULL);
    pthread_cond_destroy(&intake->changed);
    pthread_mutex_destroy(&intake->mutex);
    finder_done(&intake->finder);
    backlog_done(&intake->traces);
    map_free(&intake->arguments.wanted);
    free(intake);
}

int intake_next(Intake *intake, uint64_t deadline_nsec, Batch **ret)
{
    struct timespec deadline = { (time_t)(deadline_nsec / NSEC_PER_SEC),
                                 (long)(deadline_nsec % NSEC_PER_SEC) };
    int r = 0;

    pthread_mutex_lock(&intake->mutex);
    while (STAILQ_EMPTY(&intake->queue) && !intake->ended && r == 0)
        r = -pthread_cond_clockwait(&intake->changed, &intake->mutex, CLOCK_MONOTONIC, &deadline);

    Batch *batch = STAILQ_FIRST(&intake->queue);
    if (batch) {
        STAILQ_REMOVE_HEAD(&intake->queue, link);
        set_backlog(intake, intake->backlog - batch->records.n);
        *ret = batch;
        r = 1;
    }
    pthread_mutex_unlock(&intake->mutex);
    pthread_cond_signal(&intake->changed);
    return r;
}
