/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the recorder stores for the processes, threads and samples of a replayed stream. */
#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>

#include "common/base/io.h"
#include "daemon/recorder/stream-reader.h"
#include "tests/unit/replay.h"

/* Times are in milliseconds, or TIME_UNKNOWN. */
static void assert_times(int64_t started, int64_t ended, int64_t from, int64_t to)
{
    assert_int_equal(started, from < 0 ? TIME_UNKNOWN : 1000 * from);
    assert_int_equal(ended, to < 0 ? TIME_UNKNOWN : 1000 * to);
}

static void assert_process(const Replay *replay, uint32_t id, uint32_t pid, uint32_t parent,
                           int64_t from, int64_t to)
{
    const ProcessRow *row = &replay->reader->recording.processes.items[id - 1];

    assert_int_equal(row->pid, pid);
    assert_int_equal(row->parent, parent);
    assert_times(row->started, row->ended, from, to);
}

static void processes_are_followed_through_fork_exec_and_exit(void **state)
{
    Replay *replay = *state;

    add_exec(replay, SHELL, "one");        /* at 1 and 2 ms */
    add_fork(replay, SHELL, CHILD, CHILD); /* 3 */
    add_sample(replay, CHILD, CHILD);
    add_exec(replay, CHILD, "two");         /* 5 */
    add_fork(replay, CHILD, CHILD, WORKER); /* 7 */
    add_exit(replay, CHILD, CHILD);
    add_sample(replay, CHILD, WORKER);
    add_sample(replay, SHELL, SHELL);
    add_exit(replay, CHILD, WORKER);       /* 11 */
    add_fork(replay, SHELL, CHILD, CHILD); /* 12: the pid is used again */
    add_sample(replay, CHILD, CHILD);

    assert_string_equal(recorded(replay), "one/one: start main\ntwo/two: START MAIN\n"
                                          "one/one: start main\none/one: start main\n");
    assert_int_equal(replay->reader->recording.processes.n, 4);
    assert_process(replay, 1, SHELL, 0, 1, TIME_UNKNOWN);
    assert_process(replay, 2, CHILD, 1, 3, 5);
    assert_process(replay, 3, CHILD, 2, 5, 11);
    assert_process(replay, 4, CHILD, 1, 12, TIME_UNKNOWN);
    assert_int_equal(replay->reader->recording.threads.n, 5);
    assert_times(replay->reader->recording.threads.items[2].started,
                 replay->reader->recording.threads.items[2].ended, 5, 8);
    assert_times(replay->reader->recording.threads.items[3].started,
                 replay->reader->recording.threads.items[3].ended, 7, 11);
}

static void a_sample_keeps_its_time_weight_cpu_and_event(void **state)
{
    _cleanup_(segment_free) Segment segment = {};
    Replay *replay = *state;
    Error error;

    add_exec(replay, SHELL, "one");
    add_sample(replay, SHELL, SHELL);
    add_stack(replay, SHELL, WORKER, "10", "", STREAM_SAMPLE_BLOCKED);
    recorded(replay);

    open_recording(replay);
    assert_int_equal(reader_next_segment(replay->reader, &segment, &error), 1);
    assert_int_equal(segment.samples.n, 2);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(segment.samples.items[i].time, 3000 + 1000 * i);
        assert_int_equal(segment.samples.items[i].weight, 1000);
        assert_int_equal(segment.samples.items[i].cpu, (i == 0 ? SHELL : WORKER) % 4);
        assert_int_equal(segment.samples.items[i].event, 1 + i);
    }
}

static void a_new_mapping_replaces_only_its_range_and_only_in_its_process(void **state)
{
    Replay *replay = *state;

    add_exec(replay, SHELL, "one");
    add_fork(replay, SHELL, CHILD, CHILD);
    add_stack(replay, CHILD, CHILD, "3210", "", 0);
    add_mmap_of_part(replay, CHILD, "two", MAIN, LEX);
    add_stack(replay, CHILD, CHILD, "3210", "", 0);
    add_stack(replay, SHELL, SHELL, "3210", "", 0);

    replay->n_threads = 1; /* the samples then wait in a batch, past the new mapping */
    assert_string_equal(recorded(replay), "one/one: start main parse lex\n"
                                          "one/one: start MAIN PARSE lex\n"
                                          "one/one: start main parse lex\n");
}

static void a_sample_has_the_name_that_its_thread_had_then(void **state)
{
    Replay *replay = *state;

    add_exec(replay, SHELL, "one");
    add_fork(replay, SHELL, SHELL, WORKER); /* at 3 ms */
    add_name(replay, STREAM_RENAME, SHELL, WORKER, "starting");
    add_name(replay, STREAM_RENAME, SHELL, WORKER, "job-1");
    add_sample(replay, SHELL, WORKER);
    add_name(replay, STREAM_RENAME, SHELL, WORKER, "unsampled");
    add_name(replay, STREAM_RENAME, SHELL, WORKER, "job-2");
    add_sample(replay, SHELL, WORKER);
    add_name(replay, STREAM_RENAME, SHELL, WORKER, "idle");
    add_exit(replay, SHELL, WORKER); /* 11 */
    add_sample(replay, SHELL, WORKER);
    add_sample(replay, SHELL, SHELL);
    add_name(replay, STREAM_RENAME, SHELL, SHELL, "loop");
    add_sample(replay, SHELL, SHELL);

    assert_string_equal(recorded(replay),
                        "loop/job-1: start main\nloop/job-2: start main\nloop/idle:\n"
                        "loop/one: start main\nloop/loop: start main\n");
    assert_int_equal(replay->reader->recording.processes.n, 1);
    assert_int_equal(replay->reader->recording.threads.n, 5);
    VECTOR_FOREACH(row, &replay->reader->recording.threads)
        if (row->tid == WORKER)
            assert_times(row->started, row->ended, 3, 11);
}

/* Returns how many rows the thread got. */
static size_t rename_in_turn(Replay *replay, unsigned n_names, unsigned n_samples)
{
    _cleanup_vector_ Buffer expected = {};

    add_exec(replay, SHELL, "one");
    add_fork(replay, SHELL, SHELL, WORKER);
    for (unsigned i = 0; i < n_samples; i++) {
        _cleanup_free_ char *name = must_asprintf("job-%u", i % n_names);
        _cleanup_free_ char *line = must_asprintf("one/%s: start main\n", name);

        add_name(replay, STREAM_RENAME, SHELL, WORKER, name);
        add_sample(replay, SHELL, WORKER);
        append_text(&expected, line);
    }
    add_exit(replay, SHELL, WORKER);
    buffer_append_string(&expected, "");

    assert_string_equal(recorded(replay), (const char *)expected.items);
    VECTOR_FOREACH(row, &replay->reader->recording.threads)
        assert_int_equal(row->ended != TIME_UNKNOWN, row->tid == WORKER);
    return replay->reader->recording.threads.n - 1;
}

static void a_name_that_comes_back_gets_no_new_row(void **state)
{
    assert_int_equal(rename_in_turn(*state, 3, 3000), 3);
}

static void names_stay_right_past_as_many_as_are_remembered(void **state)
{
    assert_in_range(rename_in_turn(*state, 1500, 3000), 1500, 3000);
}

static void a_name_from_proc_corrects_a_guess_and_never_a_known_name(void **state)
{
    Replay *replay = *state;

    add_exec(replay, SHELL, "one");
    add_sample(replay, SHELL, WORKER); /* its fork was lost */
    add_name(replay, STREAM_FOUND_THREAD, SHELL, WORKER, "found");
    add_name(replay, STREAM_FOUND_THREAD, SHELL, WORKER, "[unknown]");
    add_sample(replay, SHELL, WORKER);
    add_name(replay, STREAM_FOUND_THREAD, SHELL, WORKER, "later");
    add_sample(replay, SHELL, WORKER);
    assert_string_equal(recorded(replay),
                        "one/found: start main\none/found: start main\none/later: start main\n");
}

static void a_thread_has_a_row_for_each_name_and_origin(void **state)
{
    Replay *replay = *state;

    stream_record_append_text(&replay->stream, &(StreamRecord){ .type = STREAM_CGROUP }, "/build");
    replay->origin = (Origin){ 1000, 1 };
    add_exec(replay, SHELL, "one");
    add_fork(replay, SHELL, OTHER, OTHER); /* never sampled */
    for (uint32_t i = 0; i < 12; i++) {
        replay->origin.uid = 1000 + i % 2;
        add_name(replay, STREAM_RENAME, SHELL, SHELL, i % 4 < 2 ? "a" : "b");
        add_sample(replay, SHELL, SHELL);
    }
    recorded(replay);

    assert_int_equal(replay->reader->recording.processes.n, 2);
    assert_int_equal(replay->reader->recording.threads.n, 4);
    for (uint32_t i = 0; i < 4; i++) {
        const ThreadRow *thread = &replay->reader->recording.threads.items[i];
        const ProcessRow *process = &replay->reader->recording.processes.items[thread->process - 1];

        assert_string_equal(thread->name, i < 2 ? "a" : "b");
        assert_int_equal(process->uid, 1000 + i % 2);
        assert_string_equal(process->cgroup, "/build");
    }
}

static void kernel_frames_go_on_top_and_waits_leave_out_the_scheduler(void **state)
{
    Replay *replay = *state;

    add_kernel_symbol(replay, "", "__schedule");
    add_kernel_symbol(replay, "[ext4]", "ext4_read");
    add_kernel_symbol(replay, "", "do_syscall");
    add_exec(replay, SHELL, "one");
    add_stack(replay, SHELL, SHELL, "10", "1203", 0);
    add_stack(replay, SHELL, SHELL, "10", "123", STREAM_SAMPLE_BLOCKED);
    add_stack(replay, SHELL, SHELL, "10", "123", STREAM_SAMPLE_PREEMPTED);

    assert_string_equal(recorded(replay), "one/one: start main do_syscall ? ext4_read __schedule\n"
                                          "one/one: start main do_syscall ext4_read (blocked)\n"
                                          "one/one: start main (preempted)\n");
    assert_int_equal(replay->reader->recording.info.totals.off_cpu_samples, 2);
    assert_int_equal(replay->reader->recording.info.totals.off_cpu_nsec, 2000);
    assert_string_equal(replay->reader->recording.binaries.items[1].path, "[ext4]");
}

static void what_was_lost_or_cut_is_counted(void **state)
{
    Replay *replay = *state;

    add_exec(replay, SHELL, "one");
    add_stack(replay, SHELL, SHELL, "32", "", 0);
    add_stack(replay, SHELL, SHELL, "10", "", STREAM_SAMPLE_UNATTRIBUTED);
    add_sample(replay, OTHER, OTHER); /* all of its sideband was lost */
    for (uint64_t i = 1; i <= 2; i++) {
        StreamRecord record = next_record(replay, STREAM_PROGRESS, 0, 0);

        record.progress = (StreamProgress){ .lost_ring_full = 10 * i,
                                            .lost_rate_limit = 3 * i,
                                            .lost_sideband = i,
                                            .stack_bytes = 4096,
                                            .stride = 4 };
        stream_record_append(&replay->stream, &record);
    }
    assert_string_equal(recorded(replay),
                        "one/one: cut parse lex\n:\n[unknown]/[unknown]: cut ?\n");

    const RecordingTotals *totals = &replay->reader->recording.info.totals;
    assert_int_equal(totals->samples, 3);
    assert_int_equal(totals->truncated_stacks, 2);
    assert_int_equal(totals->unattributed, 1);
    assert_int_equal(totals_lost(totals), 26); /* the sampler's counts are running totals */
    assert_int_equal(totals->lost_sideband, 2);

    assert_int_equal(replay->reader->recording.rates.n, 3);
    assert_int_equal(replay->reader->recording.rates.items[2].time, 6000);
    assert_int_equal(replay->reader->recording.rates.items[2].frequency, 250);
    assert_int_equal(replay->reader->recording.rates.items[2].stack_bytes, 4096);
}

/* Processes of both programs that come and go, with stacks of random functions. */
static void add_workload(Replay *replay, int n_samples, size_t depth, Buffer *expected)
{
    uint64_t seed = 7;
    bool runs_two[4];

    for (int i = 0; i < n_samples; i++) {
        uint32_t which = i < 4 ? (uint32_t)i : random_below(&seed, 4), pid = SHELL + which;
        char frames[LIMIT_FRAMES] = {};

        if (i < 4 || random_below(&seed, 50) == 0) {
            runs_two[which] = random_below(&seed, 2);
            add_exit(replay, pid, pid);
            add_exec(replay, pid, runs_two[which] ? "two" : "one");
        }
        append_text(expected, runs_two[which] ? "two/two:" : "one/one:");
        for (size_t level = 0; level < depth; level++) {
            uint32_t function = level == 0 ? START : MAIN + random_below(&seed, 3);

            frames[depth - 1 - level] = (char)('0' + function);
            append_text(expected, " ");
            append_text(expected, (runs_two[which] ? later_names : first_names)[function]);
        }
        append_text(expected, "\n");
        add_stack(replay, pid, pid, frames, "", 0);
    }
    buffer_append_string(expected, "");
}

static void stacks_stay_right_across_segments(void **state)
{
    _cleanup_vector_ Buffer expected = {};
    Replay *replay = *state;

    /* These share few nodes, and a segment ends at 2^18 of them. */
    add_workload(replay, 300, 1000, &expected);
    assert_true(streq(recorded(replay), (const char *)expected.items));
    assert_int_equal(replay->n_segments, 2);
}

static size_t count_own_threads(void)
{
    _cleanup_(closedirp) DIR *tasks = open_directory_at(AT_FDCWD, "/proc/self/task");
    size_t n = 0;

    while (directory_next(tasks))
        n++;
    return n;
}

static void unwinding_threads_change_nothing(void **state)
{
    _cleanup_vector_ Buffer expected = {};
    Replay *replay = *state;

    /* Deep stacks keep each batch going for long enough that the other threads get a share. */
    add_workload(replay, 2000, 100, &expected);
    find_files(replay);
    for (size_t i = 0; i < 2; i++) {
        size_t before = count_own_threads();

        /* The threads go first, while no rule is cached yet. */
        replay->n_threads = i == 0 ? 3 : 0;
        VECTOR_FOREACH(file, &replay->files)
            (*file)->row = 0;
        begin_recording(replay);
        build(replay, &replay->stream, replay->files.items);
        if (replay->n_threads > 0)
            assert_true(count_own_threads() >= before + replay->n_threads);
        assert_true(streq(end_recording(replay), (const char *)expected.items));
    }
}

/* In pieces that end in the middle of records. */
static void *write_stream(void *userdata)
{
    const Replay *replay = userdata;
    const Buffer *stream = &replay->stream;

    for (size_t used = 0; used < stream->n; used += 4099)
        write_all(replay->pipe_fd, stream->items + used, MIN(stream->n - used, 4099));
    close(replay->pipe_fd);
    return NULL;
}

static void the_stream_reader_passes_on_a_stream_that_comes_in_pieces(void **state)
{
    _cleanup_vector_ Buffer expected = {};
    Replay *replay = *state;
    Arena *arena =
        mmap(NULL, sizeof *arena, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    StreamReader *reader = NULL;
    pthread_t writer;
    int ends[2];

    /* The stream reader reads the system's clocks, so these records are far in the future. */
    replay->time = (uint64_t)(100 * YEAR);
    add_workload(replay, 1000, 20, &expected);
    add_sample(replay, SHELL, SHELL);
    replay->stream.n -= 8; /* the sampler was killed in the middle of that record */

    assert_int_equal(pipe(ends), 0);
    assert_int_equal(dup2(ends[0], FD_STREAM), FD_STREAM);
    close(ends[0]);
    replay->pipe_fd = ends[1];
    assert_int_equal(pthread_create(&writer, NULL, write_stream, replay), 0);
    assert_int_equal(stream_reader_start(&(RecorderJob){}, arena, &reader), 0);

    replay->n_threads = 2;
    begin_recording(replay);
    for (RecordBatch *batch; stream_reader_next(reader, INT64_MAX, &batch) > 0; batch_free(batch))
        build(replay, &batch->records, batch->files.items);
    pthread_join(writer, NULL);
    stream_reader_free(reader);
    munmap(arena, sizeof *arena);
    assert_true(streq(end_recording(replay), (const char *)expected.items));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(processes_are_followed_through_fork_exec_and_exit),
        TEST(a_sample_keeps_its_time_weight_cpu_and_event),
        TEST(a_new_mapping_replaces_only_its_range_and_only_in_its_process),
        TEST(a_sample_has_the_name_that_its_thread_had_then),
        TEST(a_name_that_comes_back_gets_no_new_row),
        TEST(names_stay_right_past_as_many_as_are_remembered),
        TEST(a_name_from_proc_corrects_a_guess_and_never_a_known_name),
        TEST(a_thread_has_a_row_for_each_name_and_origin),
        TEST(kernel_frames_go_on_top_and_waits_leave_out_the_scheduler),
        TEST(what_was_lost_or_cut_is_counted),
        TEST(stacks_stay_right_across_segments),
        TEST(unwinding_threads_change_nothing),
        TEST(the_stream_reader_passes_on_a_stream_that_comes_in_pieces),
    };

    /* The stream reader reads its stream from a fixed descriptor, so nothing else may get that one.
     */
    for (int fd = 0; fd >= 0 && fd < FD_STREAM;)
        fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
