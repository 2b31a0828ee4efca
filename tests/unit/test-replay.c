/* The recorder on streams that the tests write: through the finder or the whole intake, and the
 * builder, into a file, which is then read back. */
#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/pipeline/builder.h"
#include "common/recording/reader.h"
#include "daemon/recorder/finder.h"
#include "daemon/recorder/intake.h"
#include "tests/unit/made-up-elf.h"
#include "tests/unit/unit.h"

#define CODE UINT64_C(0x550000000000)
#define STACK UINT64_C(0x7ffc00000000)
#define MSEC ((int64_t)NSEC_PER_MSEC)
#define YEAR ((int64_t)NSEC_PER_SEC * 86400 * 365)
#define START_NSEC (1000000 * MSEC)

/* Above the kernel's highest pid, so that /proc has none of them. */
enum {
    SHELL = 5000001,
    CHILD,
    WORKER,
    OTHER
};

/* In both programs, function 0 is outermost and the others have only their return address. */
enum {
    START,
    MAIN,
    PARSE,
    LEX,
    N_FUNCTIONS
};
static const char *const first_names[] = { "start", "main", "parse", "lex" };
static const char *const later_names[] = { "START", "MAIN", "PARSE", "LEX" };

typedef struct Replay {
    char folder[PATH_MAX];
    Buffer stream;
    int pipe_fd;   /* to which write_stream() sends that */
    uint64_t time; /* of the last record */
    Origin origin; /* of the records that follow */

    Finder finder;
    VECTOR(MappedFile *) files; /* that the finder has found for the stream's mappings so far */
    size_t found_bytes;

    unsigned n_threads;
    RecordingInfo info;
    RecordingWriter *writer;
    Builder *builder;
    RecordingReader *reader;
    Buffer samples; /* as read back: a line for each */
    size_t n_segments;
} Replay;

static ClockReading clocks;

static ClockReading read_made_up_clocks(void)
{
    return clocks;
}

static const char *path_of(const Replay *replay, const char *name)
{
    static char path[2 * PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", replay->folder, name);
    return path;
}

static struct stat status_of(const Replay *replay, const char *name)
{
    struct stat status;

    assert_int_equal(stat(path_of(replay, name), &status), 0);
    return status;
}

/* Writes over any file of that name in place, and sees to it that its time stamps change. */
static void write_program(const Replay *replay, const char *name, const char *const *names)
{
    _cleanup_close_ int fd = open(path_of(replay, name), O_WRONLY | O_CREAT | O_CLOEXEC, 0700);
    MadeUpFunction functions[] = { { names[START], WITH_CFI(DW_CFA_undefined, 16) },
                                   { names[MAIN], WITH_CFI(DW_CFA_nop) },
                                   { names[PARSE], WITH_CFI(DW_CFA_nop) },
                                   { names[LEX], WITH_CFI(DW_CFA_nop) } };
    _cleanup_vector_ Buffer image = {};
    int64_t before = timespec_nsec(status_of(replay, name).st_ctim);

    made_up_elf(&image, EM_X86_64, functions, N_FUNCTIONS);
    do
        assert_int_equal(pwrite(fd, image.items, image.n, 0), image.n);
    while (names == later_names && timespec_nsec(status_of(replay, name).st_ctim) == before);
}

/* Sets the clocks to the time NOW, such that the file was changed at the time CHANGED. */
static void set_clocks(const Replay *replay, const char *name, int64_t changed, int64_t now)
{
    clocks.realtime = timespec_nsec(status_of(replay, name).st_ctim) + now - changed;
    clocks.monotonic = START_NSEC + now;
    clocks.tick = 10 * MSEC;
}

static int set_up(void **state)
{
    Replay *replay = *state = NEW(Replay);
    _cleanup_free_ char *pattern = must_asprintf("%s/profd-XXXXXX", getenv("TMPDIR") ?: "/tmp");

    if (!mkdtemp(pattern) || !realpath(pattern, replay->folder))
        return -1;
    write_program(replay, "one", first_names);
    write_program(replay, "two", later_names);
    replay->time = START_NSEC;
    replay->finder.read_clocks = read_made_up_clocks;
    set_clocks(replay, "two", -100000 * MSEC, 0);
    finder_start(&replay->finder);
    return 0;
}

static void forget_recording(Replay *replay)
{
    reader_freep(&replay->reader);
    replay->reader = NULL;
    info_done(&replay->info);
    replay->info = (RecordingInfo){};
    vector_free(&replay->samples);
    unlink(path_of(replay, "recording"));
}

static int tear_down(void **state)
{
    Replay *replay = *state;

    forget_recording(replay);
    VECTOR_FOREACH(file, &replay->files)
        mapped_file_unref(*file);
    vector_free(&replay->files);
    vector_free(&replay->stream);
    finder_done(&replay->finder);
    unlink(path_of(replay, "one"));
    unlink(path_of(replay, "two"));

    int r = rmdir(replay->folder);
    free(replay);
    return r;
}

/* Each record is a millisecond after the last. */
static CleanRecord next_record(Replay *replay, CleanType type, uint32_t pid, uint32_t tid)
{
    replay->time += NSEC_PER_MSEC;
    return (CleanRecord){
        .type = type, .time = replay->time, .pid = pid, .tid = tid, .origin = replay->origin
    };
}

static void add_name(Replay *replay, CleanType type, uint32_t pid, uint32_t tid, const char *name)
{
    CleanRecord record = next_record(replay, type, pid, tid);

    snprintf(record.name, sizeof record.name, "%s", name);
    clean_record_append(&replay->stream, &record);
}

static void add_fork(Replay *replay, uint32_t parent, uint32_t pid, uint32_t tid)
{
    CleanRecord record = next_record(replay, CLEAN_FORK, pid, tid);

    record.parent.pid = record.parent.tid = parent;
    clean_record_append(&replay->stream, &record);
}

static void add_exit(Replay *replay, uint32_t pid, uint32_t tid)
{
    CleanRecord record = next_record(replay, CLEAN_EXIT, pid, tid);

    clean_record_append(&replay->stream, &record);
}

/* Maps the functions from FIRST up to END at their usual addresses. */
static void add_mmap_of_part(Replay *replay, uint32_t pid, const char *name, size_t first,
                             size_t end)
{
    CleanRecord record = next_record(replay, CLEAN_MMAP, pid, pid);

    record.mmap =
        (PerfMmap){ CODE + function_offset(first), (end - first) * FUNCTION_BYTES,
                    function_offset(first), .identity.inode = status_of(replay, name).st_ino };
    clean_record_append_text(&replay->stream, &record, path_of(replay, name));
}

/* Two records. */
static void add_exec(Replay *replay, uint32_t pid, const char *name)
{
    add_name(replay, CLEAN_EXEC, pid, pid, name);
    add_mmap_of_part(replay, pid, name, 0, N_FUNCTIONS);
}

static void add_kernel_symbol(Replay *replay, const char *module, const char *name)
{
    CleanRecord record = { .type = CLEAN_KERNEL_SYMBOL, .symbol_size = 100 };
    size_t position = clean_record_begin(&replay->stream, &record);

    buffer_append_string(&replay->stream, module);
    buffer_append_string(&replay->stream, name);
    clean_record_end(&replay->stream, position);
}

static uint64_t in(size_t function)
{
    return CODE + function_offset(function) + 32;
}

/* A sample with a copy of its stack. Both texts have a digit for each frame from the leaf on:
 * the number of a function, or of a kernel symbol. */
static void add_stack(Replay *replay, uint32_t pid, uint32_t tid, const char *user,
                      const char *kernel, uint32_t flags)
{
    CleanRecord record = next_record(replay, CLEAN_SAMPLE, pid, tid);
    uint64_t registers[17] = { [7] = STACK, [8] = in(*user - '0') }; /* in perf's order */

    record.sample =
        (CleanSample){ .weight = 1000,
                       .cpu = tid % 4,
                       .flags = flags,
                       .event = flags & (CLEAN_SAMPLE_BLOCKED | CLEAN_SAMPLE_PREEMPTED) ? 1 : 0,
                       .n_kernel_frames = (uint32_t)strlen(kernel),
                       .n_registers = ELEMENTSOF(registers),
                       .stack_size = 8 * (uint32_t)(strlen(user) - 1) };

    size_t position = clean_record_begin(&replay->stream, &record);
    for (; *kernel; kernel++)
        buffer_append(&replay->stream, &(KernelFrame){ *kernel - '0', 4 }, sizeof(KernelFrame));
    buffer_append(&replay->stream, registers, sizeof registers);
    while (*++user)
        buffer_append(&replay->stream, &(uint64_t){ in(*user - '0') }, sizeof(uint64_t));
    clean_record_end(&replay->stream, position);
}

static void add_sample(Replay *replay, uint32_t pid, uint32_t tid)
{
    add_stack(replay, pid, tid, "10", "", 0);
}

/* As the intake does when it comes to the records that are new. */
static void find_files(Replay *replay)
{
    Buffer *stream = &replay->stream;
    CleanView view;

    for (size_t *used = &replay->found_bytes; *used < stream->n; *used += view.record.size) {
        assert_true(clean_record_parse(stream->items + *used, stream->n - *used, &view) > 0);

        MappedFile *file = finder_take(&replay->finder, &view);
        if (file)
            VECTOR_PUSH(&replay->files, file);
    }
}

static void begin_recording(Replay *replay)
{
    forget_recording(replay);
    info_init(&replay->info);
    replay->info.stack_bytes = 8192;
    assert_int_equal(writer_create(path_of(replay, "recording"), false, &replay->writer), 0);
    replay->builder = builder_new(replay->writer, &replay->info, &architecture_x86_64, START_NSEC);
    builder_add_event(replay->builder, &(EventRow){ "cpu-clock", "ns", 0 },
                      (RateRow){ .frequency = 1000, .stack_bytes = 8192 });
    builder_add_event(replay->builder, &(EventRow){ EVENT_OFF_CPU, "ns", 0 }, (RateRow){});
    builder_use_threads(replay->builder, replay->n_threads);
    if (replay->origin.cgroup)
        builder_use_origins(replay->builder);
}

static void build(Replay *replay, const Buffer *records, MappedFile **files)
{
    CleanView view;

    builder_begin_pile(replay->builder);
    for (size_t used = 0, n = 1; used < records->n; used += view.record.size, n++) {
        assert_true(clean_record_parse(records->items + used, records->n - used, &view) > 0);
        builder_add(replay->builder, &view, view.record.type == CLEAN_MMAP ? *files++ : NULL);
        if (n % 1000 == 0)
            assert_int_equal(builder_commit(replay->builder), 0);
    }
    builder_end_pile(replay->builder);
}

static void append_text(Buffer *out, const char *text)
{
    buffer_append(out, text, strlen(text));
}

/* "PROCESS/THREAD: OUTERMOST ... LEAF", with "cut" first if it is, and "?" for no name. */
static void describe_sample(Replay *replay, const Segment *segment, const SegmentSample *sample)
{
    const RecordingReader *reader = replay->reader;
    Buffer *out = &replay->samples;
    const char *names[LIMIT_FRAMES];
    size_t n = 0;

    if (sample->thread) {
        const ThreadRow *thread = &reader->threads.items[sample->thread - 1];

        append_text(out, reader->processes.items[thread->process - 1].name);
        append_text(out, "/");
        append_text(out, thread->name);
    }
    append_text(out, sample->flags & SAMPLE_TRUNCATED ? ": cut" : ":");
    for (uint32_t id = sample->stack; id; id = segment->nodes.items[id - 1].parent) {
        uint32_t symbol = segment->frames.items[segment->nodes.items[id - 1].frame - 1].symbol;

        names[n++] =
            symbol ? segment_symbol_name(segment, &segment->symbols.items[symbol - 1]) : "?";
    }
    while (n > 0) {
        append_text(out, " ");
        append_text(out, names[--n]);
    }
    append_text(out, sample->flags & SAMPLE_BLOCKED ? " (blocked)" : "");
    append_text(out, sample->flags & SAMPLE_PREEMPTED ? " (preempted)" : "");
    append_text(out, "\n");
}

static void open_recording(Replay *replay)
{
    _cleanup_close_ int fd = open(path_of(replay, "recording"), O_RDONLY | O_CLOEXEC);
    Error error;

    reader_freep(&replay->reader);
    assert_int_equal(reader_open(fd, &replay->reader, &error), 0);
}

/* Returns the samples as text. */
static const char *end_recording(Replay *replay)
{
    _cleanup_(segment_free) Segment segment = {};
    Error error;
    int r;

    assert_int_equal(builder_commit(replay->builder), 0);
    builder_free(TAKE_PTR(replay->builder));
    writer_free(TAKE_PTR(replay->writer));

    open_recording(replay);
    for (replay->n_segments = 0; (r = reader_next_segment(replay->reader, &segment, &error)) > 0;
         replay->n_segments++)
        VECTOR_FOREACH(sample, &segment.samples)
            describe_sample(replay, &segment, sample);
    assert_int_equal(r, 0);
    buffer_append_string(&replay->samples, "");
    return (const char *)replay->samples.items;
}

static const char *recorded(Replay *replay)
{
    find_files(replay);
    begin_recording(replay);
    build(replay, &replay->stream, replay->files.items);
    return end_recording(replay);
}

/* Times are in milliseconds, or TIME_UNKNOWN. */
static void assert_times(int64_t started, int64_t ended, int64_t from, int64_t to)
{
    assert_int_equal(started, from < 0 ? TIME_UNKNOWN : 1000 * from);
    assert_int_equal(ended, to < 0 ? TIME_UNKNOWN : 1000 * to);
}

static void assert_process(const Replay *replay, uint32_t id, uint32_t pid, uint32_t parent,
                           int64_t from, int64_t to)
{
    const ProcessRow *row = &replay->reader->processes.items[id - 1];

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
    assert_int_equal(replay->reader->processes.n, 4);
    assert_process(replay, 1, SHELL, 0, 1, TIME_UNKNOWN);
    assert_process(replay, 2, CHILD, 1, 3, 5);
    assert_process(replay, 3, CHILD, 2, 5, 11);
    assert_process(replay, 4, CHILD, 1, 12, TIME_UNKNOWN);
    assert_int_equal(replay->reader->threads.n, 5);
    assert_times(replay->reader->threads.items[2].started, replay->reader->threads.items[2].ended,
                 5, 8);
    assert_times(replay->reader->threads.items[3].started, replay->reader->threads.items[3].ended,
                 7, 11);
}

static void a_sample_keeps_its_time_weight_cpu_and_event(void **state)
{
    _cleanup_(segment_free) Segment segment = {};
    Replay *replay = *state;
    Error error;

    add_exec(replay, SHELL, "one");
    add_sample(replay, SHELL, SHELL);
    add_stack(replay, SHELL, WORKER, "10", "", CLEAN_SAMPLE_BLOCKED);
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

    replay->n_threads = 1; /* the samples then wait in a pile, past the new mapping */
    assert_string_equal(recorded(replay), "one/one: start main parse lex\n"
                                          "one/one: start MAIN PARSE lex\n"
                                          "one/one: start main parse lex\n");
}

static void a_sample_has_the_name_that_its_thread_had_then(void **state)
{
    Replay *replay = *state;

    add_exec(replay, SHELL, "one");
    add_fork(replay, SHELL, SHELL, WORKER); /* at 3 ms */
    add_name(replay, CLEAN_RENAME, SHELL, WORKER, "starting");
    add_name(replay, CLEAN_RENAME, SHELL, WORKER, "job-1");
    add_sample(replay, SHELL, WORKER);
    add_name(replay, CLEAN_RENAME, SHELL, WORKER, "unsampled");
    add_name(replay, CLEAN_RENAME, SHELL, WORKER, "job-2");
    add_sample(replay, SHELL, WORKER);
    add_name(replay, CLEAN_RENAME, SHELL, WORKER, "idle");
    add_exit(replay, SHELL, WORKER); /* 11 */
    add_sample(replay, SHELL, WORKER);
    add_sample(replay, SHELL, SHELL);
    add_name(replay, CLEAN_RENAME, SHELL, SHELL, "loop");
    add_sample(replay, SHELL, SHELL);

    assert_string_equal(recorded(replay),
                        "loop/job-1: start main\nloop/job-2: start main\nloop/idle:\n"
                        "loop/one: start main\nloop/loop: start main\n");
    assert_int_equal(replay->reader->processes.n, 1);
    assert_int_equal(replay->reader->threads.n, 5);
    VECTOR_FOREACH(row, &replay->reader->threads)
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

        add_name(replay, CLEAN_RENAME, SHELL, WORKER, name);
        add_sample(replay, SHELL, WORKER);
        append_text(&expected, line);
    }
    add_exit(replay, SHELL, WORKER);
    buffer_append_string(&expected, "");

    assert_string_equal(recorded(replay), (const char *)expected.items);
    VECTOR_FOREACH(row, &replay->reader->threads)
        assert_int_equal(row->ended != TIME_UNKNOWN, row->tid == WORKER);
    return replay->reader->threads.n - 1;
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
    add_name(replay, CLEAN_FOUND_THREAD, SHELL, WORKER, "found");
    add_name(replay, CLEAN_FOUND_THREAD, SHELL, WORKER, "[unknown]");
    add_sample(replay, SHELL, WORKER);
    add_name(replay, CLEAN_FOUND_THREAD, SHELL, WORKER, "later");
    add_sample(replay, SHELL, WORKER);
    assert_string_equal(recorded(replay),
                        "one/found: start main\none/found: start main\none/later: start main\n");
}

static void a_thread_has_a_row_for_each_name_and_origin(void **state)
{
    Replay *replay = *state;

    clean_record_append_text(&replay->stream, &(CleanRecord){ .type = CLEAN_CGROUP }, "/build");
    replay->origin = (Origin){ 1000, 1 };
    add_exec(replay, SHELL, "one");
    add_fork(replay, SHELL, OTHER, OTHER); /* never sampled */
    for (uint32_t i = 0; i < 12; i++) {
        replay->origin.uid = 1000 + i % 2;
        add_name(replay, CLEAN_RENAME, SHELL, SHELL, i % 4 < 2 ? "a" : "b");
        add_sample(replay, SHELL, SHELL);
    }
    recorded(replay);

    assert_int_equal(replay->reader->processes.n, 2);
    assert_int_equal(replay->reader->threads.n, 4);
    for (uint32_t i = 0; i < 4; i++) {
        const ThreadRow *thread = &replay->reader->threads.items[i];
        const ProcessRow *process = &replay->reader->processes.items[thread->process - 1];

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
    add_stack(replay, SHELL, SHELL, "10", "123", CLEAN_SAMPLE_BLOCKED);
    add_stack(replay, SHELL, SHELL, "10", "123", CLEAN_SAMPLE_PREEMPTED);

    assert_string_equal(recorded(replay), "one/one: start main do_syscall ? ext4_read __schedule\n"
                                          "one/one: start main do_syscall ext4_read (blocked)\n"
                                          "one/one: start main (preempted)\n");
    assert_int_equal(replay->reader->info.totals.wait_samples, 2);
    assert_int_equal(replay->reader->info.totals.wait_nsec, 2000);
    assert_string_equal(replay->reader->binaries.items[1].path, "[ext4]");
}

static void what_was_lost_or_cut_is_counted(void **state)
{
    Replay *replay = *state;

    add_exec(replay, SHELL, "one");
    add_stack(replay, SHELL, SHELL, "32", "", 0);
    add_stack(replay, SHELL, SHELL, "10", "", CLEAN_SAMPLE_UNATTRIBUTED);
    add_sample(replay, OTHER, OTHER); /* all of its sideband was lost */
    for (uint64_t i = 1; i <= 2; i++) {
        CleanRecord record = next_record(replay, CLEAN_PROGRESS, 0, 0);

        record.progress = (CleanProgress){ .lost_ring_full = 10 * i,
                                           .lost_rate_limit = 3 * i,
                                           .lost_sideband = i,
                                           .stack_bytes = 4096,
                                           .stride = 4 };
        clean_record_append(&replay->stream, &record);
    }
    assert_string_equal(recorded(replay),
                        "one/one: cut parse lex\n:\n[unknown]/[unknown]: cut ?\n");

    const RecordingTotals *totals = &replay->reader->info.totals;
    assert_int_equal(totals->samples, 3);
    assert_int_equal(totals->truncated_stacks, 2);
    assert_int_equal(totals->unattributed, 1);
    assert_int_equal(totals_lost(totals), 26); /* the sampler's counts are running totals */
    assert_int_equal(totals->lost_sideband, 2);

    assert_int_equal(replay->reader->rates.n, 3);
    assert_int_equal(replay->reader->rates.items[2].time, 6000);
    assert_int_equal(replay->reader->rates.items[2].frequency, 250);
    assert_int_equal(replay->reader->rates.items[2].stack_bytes, 4096);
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

    /* Deep stacks keep each pile going for long enough that the other threads get a share. */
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

static void the_intake_passes_on_a_stream_that_comes_in_pieces(void **state)
{
    _cleanup_vector_ Buffer expected = {};
    Replay *replay = *state;
    Arena *arena =
        mmap(NULL, sizeof *arena, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    Intake *intake = NULL;
    pthread_t writer;
    int ends[2];

    /* The intake reads the system's clocks, so these records are far in the future. */
    replay->time = (uint64_t)(100 * YEAR);
    add_workload(replay, 1000, 20, &expected);
    add_sample(replay, SHELL, SHELL);
    replay->stream.n -= 8; /* the sampler was killed in the middle of that record */

    assert_int_equal(pipe(ends), 0);
    assert_int_equal(dup2(ends[0], FD_STREAM), FD_STREAM);
    close(ends[0]);
    replay->pipe_fd = ends[1];
    assert_int_equal(pthread_create(&writer, NULL, write_stream, replay), 0);
    assert_int_equal(intake_start(&(RecorderJob){}, arena, &intake), 0);

    replay->n_threads = 2;
    begin_recording(replay);
    for (Batch *batch; intake_next(intake, INT64_MAX, &batch) > 0; batch_free(batch))
        build(replay, &batch->records, batch->files.items);
    pthread_join(writer, NULL);
    intake_free(intake);
    munmap(arena, sizeof *arena);
    assert_true(streq(end_recording(replay), (const char *)expected.items));
}

/* The program "one" runs from the time FROM, and has a sample 3 ms later. */
static void run_at(Replay *replay, uint32_t pid, int64_t from)
{
    replay->time = (uint64_t)(START_NSEC + from);
    add_exec(replay, pid, "one");
    add_sample(replay, pid, pid);
}

/* A new recorder, for which the last change of "one" will be at the time CHANGED. */
static void restart_clocks(Replay *replay, int64_t changed)
{
    set_clocks(replay, "one", changed, 0);
    finder_start(&replay->finder);
}

#define UNNAMED "one/one: cut ?\n"
#define FIRST "one/one: start main\n"
#define LATER "one/one: START MAIN\n"

static void assert_recorded(Replay *replay, const char *expected)
{
    assert_string_equal(recorded(replay), expected);
    assert_int_equal(replay->reader->info.totals.missed_binaries,
                     strstr(expected, UNNAMED) != NULL);
}

static void a_file_overwritten_before_it_is_found_names_only_later_runs(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    run_at(replay, CHILD, 4000 * MSEC);
    write_program(replay, "one", later_names);
    restart_clocks(replay, 1000 * MSEC);
    set_clocks(replay, "one", 1000 * MSEC, 5000 * MSEC);
    assert_recorded(replay, UNNAMED LATER);
}

static void a_copy_that_keeps_its_times_is_no_older_for_that(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    write_program(replay, "one", later_names);
    assert_int_equal(utimensat(AT_FDCWD, path_of(replay, "one"), (struct timespec[2]){}, 0), 0);
    restart_clocks(replay, 1000 * MSEC);
    set_clocks(replay, "one", 1000 * MSEC, 5000 * MSEC);
    assert_recorded(replay, UNNAMED);
}

static void a_change_within_a_tick_of_its_time_stamp_is_allowed_for(void **state)
{
    Replay *replay = *state;

    /* The stamp is 1 ms before the exec, but the write can have been after the sample. */
    run_at(replay, SHELL, 0);
    add_exit(replay, SHELL, SHELL);
    run_at(replay, SHELL, 3000 * MSEC);
    restart_clocks(replay, 0);
    set_clocks(replay, "one", 0, 5000 * MSEC);
    assert_recorded(replay, UNNAMED FIRST);
}

static void a_program_that_outlives_that_tick_is_named_from_its_start(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    replay->time += 3000 * NSEC_PER_MSEC;
    add_exit(replay, SHELL, SHELL);
    restart_clocks(replay, 0);
    set_clocks(replay, "one", 0, 5000 * MSEC);
    assert_recorded(replay, FIRST);
}

static void a_file_overwritten_before_it_is_read_lends_no_names(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    find_files(replay);
    write_program(replay, "one", later_names);
    assert_recorded(replay, UNNAMED);
}

static void a_file_deleted_before_it_is_read_keeps_its_names(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    find_files(replay);
    assert_int_equal(unlink(path_of(replay, "one")), 0);
    assert_recorded(replay, FIRST);
}

static void an_earlier_look_up_does_not_name_a_later_version(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    find_files(replay);
    mapped_file_load(replay->files.items[0]);
    run_at(replay, CHILD, 100 * MSEC);
    run_at(replay, OTHER, 4000 * MSEC);
    write_program(replay, "one", later_names);
    restart_clocks(replay, 1000 * MSEC);
    set_clocks(replay, "one", 1000 * MSEC, 5000 * MSEC);
    assert_recorded(replay, FIRST UNNAMED LATER);
}

static void a_file_that_was_just_written_is_read_afresh_for_each_mapping(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    run_at(replay, CHILD, 3 * MSEC);
    restart_clocks(replay, 0);
    set_clocks(replay, "one", 0, 6 * MSEC);
    find_files(replay);
    assert_ptr_not_equal(replay->files.items[0], replay->files.items[1]);
    assert_non_null(replay->files.items[0]->binary);
}

static void a_step_of_the_clock_forward_hides_no_overwriting(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    write_program(replay, "one", later_names);
    restart_clocks(replay, 1000 * MSEC);
    set_clocks(replay, "one", 1000 * MSEC, 5000 * MSEC);
    clocks.realtime += YEAR;
    assert_recorded(replay, UNNAMED);
}

static void after_a_step_of_the_clock_back_a_file_names_what_follows_its_look_up(void **state)
{
    Replay *replay = *state;

    run_at(replay, SHELL, 0);
    clocks.realtime -= YEAR;
    clocks.monotonic += 100 * MSEC;
    find_files(replay);
    run_at(replay, CHILD, 4000 * MSEC);
    clocks.realtime += 5000 * MSEC;
    clocks.monotonic += 5000 * MSEC;
    assert_recorded(replay, UNNAMED FIRST);
}

static void a_program_that_still_runs_is_right_however_new_it_is(void **state)
{
    Replay *replay = *state;
    CleanView view = { next_record(replay, CLEAN_MMAP, getpid(), getpid()), .path = "/gone" };
    struct stat status;

    assert_int_equal(stat("/proc/self/exe", &status), 0);
    view.record.mmap.identity.inode = status.st_ino;
    clocks = (ClockReading){ timespec_nsec(status.st_ctim), START_NSEC, 10 * MSEC };
    finder_start(&replay->finder);

    VECTOR_PUSH(&replay->files, finder_take(&replay->finder, &view));
    mapped_file_load(replay->files.items[0]);
    assert_non_null(mapped_file_at(replay->files.items[0], view.record.time)->binary);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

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
        TEST(the_intake_passes_on_a_stream_that_comes_in_pieces),
        TEST(a_file_overwritten_before_it_is_found_names_only_later_runs),
        TEST(a_copy_that_keeps_its_times_is_no_older_for_that),
        TEST(a_change_within_a_tick_of_its_time_stamp_is_allowed_for),
        TEST(a_program_that_outlives_that_tick_is_named_from_its_start),
        TEST(a_file_overwritten_before_it_is_read_lends_no_names),
        TEST(a_file_deleted_before_it_is_read_keeps_its_names),
        TEST(an_earlier_look_up_does_not_name_a_later_version),
        TEST(a_file_that_was_just_written_is_read_afresh_for_each_mapping),
        TEST(a_step_of_the_clock_forward_hides_no_overwriting),
        TEST(after_a_step_of_the_clock_back_a_file_names_what_follows_its_look_up),
        TEST(a_program_that_still_runs_is_right_however_new_it_is),
    };

    /* The intake reads its stream from a fixed descriptor, so nothing else may get that one. */
    for (int fd = 0; fd >= 0 && fd < FD_STREAM;)
        fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
