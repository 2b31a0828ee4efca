/* SPDX-License-Identifier: LGPL-2.1-or-later */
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

/* To wake for each branch stack would take more of the target's time. */
#define EMULATOR_TICK_MSEC 20

/* Past this we stop reading. The rings then fill, and the kernel counts what it drops. */
#define BACKLOG_BYTES_MAX (64 * MIB)

struct StreamReader {
    int fd, emulator_fd;
    bool reads_arguments;
    ArgumentReader arguments;
    Arena *arena;
    Finder finder;
    BranchStackBacklog branch_stacks;

    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    STAILQ_HEAD(, RecordBatch) queue;
    size_t backlog;
    bool ended;
};

void batch_free(RecordBatch *batch)
{
    VECTOR_FOREACH(file, &batch->files)
        mapped_file_unref(*file);
    vector_free(&batch->files);
    vector_free(&batch->records);
    free(batch);
}

static void set_backlog(StreamReader *reader, size_t bytes)
{
    reader->backlog = bytes;
    reader->arena->backlog_percent = (uint8_t)MIN(100 * bytes / BACKLOG_BYTES_MAX, 100);
}

/* NULL ends the queue. */
static void enqueue(StreamReader *reader, RecordBatch *batch)
{
    pthread_mutex_lock(&reader->mutex);
    while (reader->backlog > BACKLOG_BYTES_MAX)
        pthread_cond_wait(&reader->changed, &reader->mutex);

    if (batch) {
        STAILQ_INSERT_TAIL(&reader->queue, batch, link);
        set_backlog(reader, reader->backlog + batch->records.n);
        reader->arena->has_read = true;
    } else {
        reader->ended = true;
    }
    pthread_mutex_unlock(&reader->mutex);
    pthread_cond_signal(&reader->changed);
}

/* Moves the whole records out of INPUT. */
static int take_records(StreamReader *reader, Buffer *input)
{
    RecordBatch *batch = NEW(RecordBatch);
    StreamView view;
    size_t used = 0;
    int size;

    VECTOR_RESERVE(&batch->records, input->n);
    for (; (size = stream_record_parse(input->items + used, input->n - used, &view)) > 0;
         used += size) {
        MappedFile *file = finder_take(&reader->finder, &view);
        if (file)
            VECTOR_PUSH(&batch->files, file);
        backlog_release(&reader->branch_stacks, view.record.time, &batch->records);
        if (view.record.type != STREAM_ARGUMENTS)
            buffer_append(&batch->records, input->items + used, size);
        if (reader->reads_arguments)
            arguments_take(&reader->arguments, &view, &batch->records);
    }
    input->n -= used;
    memmove(input->items, input->items + used, input->n);
    enqueue(reader, batch);
    return size;
}

/* Returns once the sampler's stream has more. */
static void read_branch_stacks_meanwhile(StreamReader *reader)
{
    struct pollfd watches[] = { { reader->fd, POLLIN, 0 }, { reader->emulator_fd, POLLIN, 0 } };

    while (poll(watches, 1, EMULATOR_TICK_MSEC) == 0) {
        backlog_read(&reader->branch_stacks, reader->emulator_fd);

        /* While no branch stack is waiting, the target is idle or is not being emulated. */
        if (reader->branch_stacks.waiting.n == 0)
            poll(watches, ELEMENTSOF(watches), -1);
    }
}

static ssize_t read_stream(StreamReader *reader, Buffer *input)
{
    if (reader->emulator_fd >= 0)
        read_branch_stacks_meanwhile(reader);

    VECTOR_RESERVE(input, READ_BYTES);
    ssize_t n = TEMP_FAILURE_RETRY(read(reader->fd, input->items + input->n, READ_BYTES));
    if (reader->emulator_fd >= 0)
        backlog_read(&reader->branch_stacks, reader->emulator_fd);
    return n;
}

static void *run(void *userdata)
{
    StreamReader *reader = userdata;
    _cleanup_vector_ Buffer input = {};

    do {
        ssize_t n = read_stream(reader, &input);
        if (n <= 0)
            break;
        input.n += n;
    } while (take_records(reader, &input) == 0);

    enqueue(reader, NULL);
    return NULL;
}

int stream_reader_start(const RecorderJob *job, Arena *arena, StreamReader **ret)
{
    _cleanup_free_ StreamReader *reader = NEW(StreamReader);

    reader->finder.has_opener = job->has_opener;
    reader->reads_arguments = job->reads_arguments;
    reader->arena = arena;
    reader->fd = FD_STREAM;
    reader->emulator_fd = job->has_emulator ? FD_EMULATOR : -1;
    if (job->has_emulator && fcntl(FD_EMULATOR, F_SETFL, O_NONBLOCK) < 0)
        return negative_errno();
    pthread_mutex_init(&reader->mutex, NULL);
    pthread_cond_init(&reader->changed, NULL);
    STAILQ_INIT(&reader->queue);
    finder_start(&reader->finder);

    int r = -pthread_create(&reader->thread, NULL, run, reader);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(reader);
    return 0;
}

void stream_reader_free(StreamReader *reader)
{
    pthread_join(reader->thread, NULL);
    pthread_cond_destroy(&reader->changed);
    pthread_mutex_destroy(&reader->mutex);
    finder_done(&reader->finder);
    backlog_done(&reader->branch_stacks);
    map_free(&reader->arguments.wanted);
    free(reader);
}

int stream_reader_next(StreamReader *reader, uint64_t deadline_nsec, RecordBatch **ret)
{
    struct timespec deadline = { (time_t)(deadline_nsec / NSEC_PER_SEC),
                                 (long)(deadline_nsec % NSEC_PER_SEC) };
    int r = 0;

    pthread_mutex_lock(&reader->mutex);
    while (STAILQ_EMPTY(&reader->queue) && !reader->ended && r == 0)
        r = -pthread_cond_clockwait(&reader->changed, &reader->mutex, CLOCK_MONOTONIC, &deadline);

    RecordBatch *batch = STAILQ_FIRST(&reader->queue);
    if (batch) {
        STAILQ_REMOVE_HEAD(&reader->queue, link);
        set_backlog(reader, reader->backlog - batch->records.n);
        *ret = batch;
        r = 1;
    }
    pthread_mutex_unlock(&reader->mutex);
    pthread_cond_signal(&reader->changed);
    return r;
}
