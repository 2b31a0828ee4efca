/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* profd-recorder: does whatever needs the inside of a recording, with the rights of its owner or
 * of the service account alone. It starts in the recording's directory, which it could not reach by
 * its path. */
#include <inttypes.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/ingest/builder.h"
#include "common/recording/file.h"
#include "daemon/recorder/opener-client.h"
#include "daemon/recorder/stream-reader.h"
#include "daemon/shared/perf-map.h"
#include "daemon/shared/runtime-report.h"
#include "daemon/shared/sandbox.h"

#define COMMIT_NSEC (900 * NSEC_PER_MSEC)

/* Always-on profiling commits more seldom, unless it has this many new samples. */
#define BACKGROUND_COMMIT_NSEC (10 * NSEC_PER_SEC)
#define BACKGROUND_COMMIT_SAMPLES 500

/* Room for one more commit, and for the log that holds it. */
#define SIZE_HEADROOM (32 * MIB)

/* The smallest batch of records that is worth using the thread pool for: several hundred
 * samples. */
#define POOL_BYTES_MIN (128 * KIB)

#define MEMORY_MAX (4 * GIB)

typedef struct LastCommit {
    uint64_t time, samples;
    bool has_changes; /* since that commit */
} LastCommit;

static void report(const RecordingInfo *info)
{
    RecorderReport message = { .state = info->state };

    message.ended_usec = info->ended_usec;
    message.bytes = info->bytes;
    message.totals = info->totals;
    message_send(FD_CONTROL, &message, sizeof message, -1);
}

static bool find_stack(const Arena *arena, StreamView *view)
{
    const StreamSample *sample = &view->record.sample;

    if (view->record.type != STREAM_SAMPLE || !sample->stack_position)
        return true;
    view->stack = (const uint8_t *)arena + MIN(sample->stack_position, sizeof *arena);
    return (uint64_t)sample->stack_position + sample->stack_size <= sizeof *arena;
}

/* Returns the time at which the recording ended if the sampler said that this is all, or zero. */
static uint64_t add_batch(Builder *builder, Arena *arena, const RecordBatch *batch)
{
    _cleanup_vector_ IdVector chunks = {};
    MappedFile **files = batch->files.items;
    uint64_t end = 0;
    StreamView view;

    if (batch->records.n >= POOL_BYTES_MIN)
        builder_begin_batch(builder);
    for (size_t used = 0; used < batch->records.n; used += view.record.size) {
        if (stream_record_parse(batch->records.items + used, batch->records.n - used, &view) <= 0 ||
            !find_stack(arena, &view))
            break;
        if (view.record.type == STREAM_RELEASE)
            VECTOR_PUSH(&chunks, view.record.chunk % ARENA_CHUNKS);
        else
            builder_add(builder, &view, view.record.type == STREAM_MMAP ? *files++ : NULL);
        if (view.record.type == STREAM_PROGRESS && view.record.progress.is_final)
            end = view.record.time;
    }
    builder_end_batch(builder);

    VECTOR_FOREACH(chunk, &chunks)
        arena->is_in_use[*chunk] = false;
    return end;
}

/* When the changes since the last commit, of which LAST tells, must be committed. */
static uint64_t commit_deadline(const RecordingInfo *info, const LastCommit *last)
{
    if (!last->has_changes)
        return UINT64_MAX;
    if (info->is_always_on && info->totals.samples - last->samples < BACKGROUND_COMMIT_SAMPLES)
        return last->time + BACKGROUND_COMMIT_NSEC;
    return last->time + COMMIT_NSEC;
}

static int commit(const RecorderJob *job, Builder *builder, RecordingWriter *writer,
                  RecordingInfo *info, LastCommit *last)
{
    *last = (LastCommit){ .time = monotonic_nsec(), .samples = info->totals.samples };
    info->elapsed_usec = usec_since(job->start_nsec);

    int r = builder_commit(builder);
    if (r < 0)
        return r;

    info->bytes = writer_size(writer);
    report(info);
    return info->bytes > job->size_limit ? -EFBIG : 0;
}

static int consume(const RecorderJob *job, Builder *builder, RecordingWriter *writer,
                   RecordingInfo *info)
{
    LastCommit last = {};
    uint64_t end = 0;
    StreamReader *reader = NULL;
    Arena *arena = NULL;

    int r = arena_map(FD_ARENA, &arena);
    if (r == 0)
        r = stream_reader_start(job, arena, &reader);
    if (r < 0)
        return r;

    /* Only the stream reader thread is urgent. */
    setpriority(PRIO_PROCESS, 0, 0);

    do {
        _cleanup_(batch_freep) RecordBatch *batch = NULL;

        if (!last.time || monotonic_nsec() >= commit_deadline(info, &last)) {
            r = commit(job, builder, writer, info, &last);
            if (r < 0)
                return r;
        }

        /* Always-on profiling does not wake up to watch perf maps. */
        uint64_t next_look = info->is_always_on ? UINT64_MAX : builder_watch_jit_files(builder);
        r = stream_reader_next(reader, MIN(commit_deadline(info, &last), next_look), &batch);
        if (r > 0) {
            end = add_batch(builder, arena, batch) ?: end;
            last.has_changes = true;
        }
    } while (r != 0);
    stream_reader_free(reader);
    shutdown(FD_RUNTIMES, SHUT_WR);

    info->state = end ? RECORDING_DONE : RECORDING_INTERRUPTED;
    end = MAX(end ?: monotonic_nsec(), job->start_nsec);
    info->ended_usec = info->started_usec + (end - job->start_nsec) / NSEC_PER_USEC;
    for (RecorderNotice notice; message_receive(FD_CONTROL, &notice, sizeof notice, NULL) > 0;) {
        info->exit_status = notice.exit_status;
        info->command_usec = notice.command_usec;

        /* The command's own CPU time includes that of the pauses. */
        if (info->totals.paused_nsec == 0)
            info->totals.cpu_nsec =
                MAX(info->totals.cpu_nsec, notice.command_cpu_usec * NSEC_PER_USEC);
    }
    return builder_finish(builder);
}

/* Makes the file self-contained. If its last commit says "running", it gets the given state. */
static int close_file(RecordingState state)
{
    _cleanup_(sqlite3_close_v2p) sqlite3 *db = NULL;
    _cleanup_(info_done) RecordingInfo info = {};
    int64_t tables = 0;

    int r = access(RECORDING_FILE_NAME, F_OK) < 0 && errno == ENOENT ? 0 :
        recording_file_open(RECORDING_FILE_NAME, false, &db)
                ?: recording_file_seal(db) ?: sql_integer(db, "SELECT count(*) FROM sqlite_master", &tables);
    if (r == 0 && tables == 0)
        return message_send(FD_CONTROL, &(RecorderReport){ .state = state, .never_began = true },
                            sizeof(RecorderReport), -1);

    r = r ?: recording_file_get_info(db, &info);
    if (r < 0)
        return r;

    if (info.state == RECORDING_RUNNING) {
        int64_t last_sample = 0, last_reading = 0;

        sql_integer(db, "SELECT max(last_time) FROM blocks", &last_sample);
        sql_integer(db, "SELECT max(time) FROM counts", &last_reading);
        info.state = state;
        info.ended_usec = info.started_usec + (uint64_t)MAX(last_sample, last_reading);

        /* On a full disk this may fail. The samples are safe, and the catalog has the state. */
        if (sql_exec(db, "BEGIN") == 0 && recording_file_put_info(db, &info) == 0)
            sql_exec(db, "COMMIT");
    }
    report(&info);
    return 0;
}

static int open_jit_file(uint32_t pid, uint32_t uid, const char *path)
{
    return perf_map_open(pid, geteuid(), path);
}

static int ask_for_jit_file(uint32_t pid, uint32_t uid, const char *path)
{
    OpenerRequest request = { .uid = uid, .wants_perf_map = true, .where.task = pid };

    snprintf(request.where.path, sizeof request.where.path, "%s", path ?: "");
    return opener_ask(&request);
}

/* Without the collector the descriptor is no socket, and the report goes nowhere. */
static void report_runtime(const StreamView *mapping, const RuntimeLayout *layout)
{
    const StreamRecord *record = &mapping->record;
    RuntimeReport message = { runtime_file_hash(mapping->path, &record->mmap), record->time,
                              record->mmap.start, record->pid, *layout };

    message_send(FD_RUNTIMES, &message, sizeof message, -1);
}

static int write_file(const Job *job, RecordingInfo *info)
{
    _cleanup_(writer_freep) RecordingWriter *writer = NULL;

    int r = writer_create(RECORDING_FILE_NAME, true, &writer);
    if (r < 0)
        return r;

    Architecture architecture = *ARCHITECTURE_NATIVE;
#ifdef HAVE_ZYDIS
    architecture.decode = decode_x86_64;
#endif
    _cleanup_(builder_freep) Builder *builder =
        builder_new(writer, info, &architecture, job->recorder.start_nsec);
    PLAN_FOREACH(event, &job->plan)
        builder_add_event(builder,
                          &(EventRow){ event->name, event_unit_name(event->kind), event->leader },
                          (RateRow){ 0, 0, event->frequency, event->period, info->stack_bytes });
    if (job->plan.is_system_wide)
        builder_use_origins(builder);
    builder_use_jit_files(builder, job->recorder.has_opener ? ask_for_jit_file : open_jit_file,
                          job->recorder.start_nsec, true);
    builder_report_runtimes(builder, report_runtime);
    builder_use_threads(builder, job->n_threads);
    writer_limit_log(writer, job->recorder.size_limit / 8);
    return consume(&job->recorder, builder, writer, info) ?: writer_seal(writer);
}

static int record(const Job *job)
{
    _cleanup_(info_done) RecordingInfo info = {};
    _cleanup_free_ char *text = NULL;

    int r = read_all(FD_INFO, &text, NULL) ?: info_parse(text, &info);
    if (r < 0)
        return r;

    r = write_file(job, &info);
    if (r == 0) {
        report(&info);

        /* profd ends the sampler when we exit, and it may still have a runtime to pass on. */
        poll(&(struct pollfd){ FD_RUNTIMES, POLLIN, 0 }, 1, LAST_REPORT_MSEC);
        return 0;
    }

    log_warning("recording %" PRIu64 " ends early: %s", info.id, strerror(-r));
    return close_file(RECORDING_TRUNCATED);
}

static int snapshot(const RecorderJob *job, bool keeps_length)
{
    _cleanup_(sqlite3_close_v2p) sqlite3 *db = NULL;
    /* A recording that is idle makes no commits. Any other has made one within about this time. */
    uint64_t elapsed_usec = usec_since(job->start_nsec + 2 * COMMIT_NSEC);

    return recording_file_open(RECORDING_FILE_NAME, false, &db)
               ?: recording_file_snapshot(db, job->snapshot_name, keeps_length ? 0 : elapsed_usec);
}

/* The owner chooses what we load. If memory runs out, it is this process that should go. */
static int limit_memory(void)
{
    _cleanup_close_ int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    _cleanup_(task_status_done) TaskStatus status = {};
    struct rlimit limit;

    write_all(fd, "1000", strlen("1000"));

    /* On top of what is mapped already, which under a compiler's sanitizer is terabytes. */
    int r = task_status_read_at(AT_FDCWD, "/proc/self/status", &status);
    if (r < 0)
        return r;
    if (getrlimit(RLIMIT_DATA, &limit) < 0)
        return negative_errno();

    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, status.data_bytes + MEMORY_MAX);
    return setrlimit(RLIMIT_DATA, &limit) < 0 ? negative_errno() : 0;
}

/* The recorder of a profd that was killed closes its file by itself. If the next profd's tried at
 * the same time, each would wait for the other. The lock lasts as long as this process. */
static int lock_directory(void)
{
    int fd = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    return fd < 0 || flock(fd, LOCK_EX) < 0 ? negative_errno() : 0;
}

static int confine(const Job *job)
{
    rlim_t size = job->recorder.size_limit + SIZE_HEADROOM;

    if (job->recorder.task == RECORDER_RECORD) {
        setpriority(PRIO_PROCESS, 0, -10);
        if (setrlimit(RLIMIT_FSIZE, &(struct rlimit){ size, size }) < 0)
            return negative_errno();
    }
    if (job->recorder.task != RECORDER_SNAPSHOT) {
        int locked = lock_directory();
        if (locked < 0)
            return locked;
    }
    return limit_memory() ?: sandbox_enter_recorder(job);
}

int main(void)
{
    const Job *job = helper_begin("profd-recorder");

    int r = confine(job);
    if (r == 0 && job->recorder.task == RECORDER_RECORD)
        r = record(job);
    else if (r == 0 && job->recorder.task == RECORDER_SNAPSHOT)
        r = snapshot(&job->recorder, job->plan.is_background || !job->recorder.start_nsec);
    else if (r == 0)
        r = close_file(RECORDING_INTERRUPTED);
    if (r < 0)
        log_error("cannot write a recording of uid %u: %s", job->uid, strerror(-r));

    /* Exit handlers may need more than the sandbox allows. */
    _exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
}
