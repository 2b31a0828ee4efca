#include "daemon/recorder/intake.h"

#include <pthread.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "daemon/recorder/opener.h"

#define READ_BYTES (256 * KIB)

/* Past this we stop reading. The rings then fill, and the kernel counts what it drops. */
#define BACKLOG_BYTES_MAX (64 * MIB)

struct Intake {
    int fd;
    Opener opener;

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

/* NULL ends the queue. */
static void enqueue(Intake *intake, Batch *batch)
{
    pthread_mutex_lock(&intake->mutex);
    while (intake->backlog > BACKLOG_BYTES_MAX)
        pthread_cond_wait(&intake->changed, &intake->mutex);

    if (batch) {
        STAILQ_INSERT_TAIL(&intake->queue, batch, link);
        intake->backlog += batch->records.n;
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

    for (; (size = clean_record_parse(input->items + used, input->n - used, &view)) > 0;
         used += size) {
        MappedFile *file = opener_take(&intake->opener, &view);
        if (file)
            VECTOR_PUSH(&batch->files, file);
    }

    buffer_append(&batch->records, input->items, used);
    input->n -= used;
    memmove(input->items, input->items + used, input->n);
    enqueue(intake, batch);
    return size;
}

static void *run(void *userdata)
{
    Intake *intake = userdata;
    _cleanup_vector_ Buffer input = {};

    do {
        VECTOR_RESERVE(&input, READ_BYTES);
        ssize_t n = TEMP_FAILURE_RETRY(read(intake->fd, input.items + input.n, READ_BYTES));
        if (n <= 0)
            break;
        input.n += n;
    } while (take_records(intake, &input) == 0);

    enqueue(intake, NULL);
    return NULL;
}

int intake_start(int stream_fd, Intake **ret)
{
    _cleanup_free_ Intake *intake = NEW(Intake);
    pthread_t thread;

    intake->fd = stream_fd;
    pthread_mutex_init(&intake->mutex, NULL);
    pthread_cond_init(&intake->changed, NULL);
    STAILQ_INIT(&intake->queue);
    elf_version(EV_CURRENT);

    int r = -pthread_create(&thread, NULL, run, intake);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(intake);
    return 0;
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
        intake->backlog -= batch->records.n;
        *ret = batch;
        r = 1;
    }
    pthread_mutex_unlock(&intake->mutex);
    pthread_cond_signal(&intake->changed);
    return r;
}
