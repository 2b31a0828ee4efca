/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "tests/unit/replay.h"

#include "common/base/io.h"
#include "tests/unit/made-up-elf.h"

#define CODE UINT64_C(0x550000000000)
#define STACK UINT64_C(0x7ffc00000000)

const char *const first_names[] = { "start", "main", "parse", "lex" };
const char *const later_names[] = { "START", "MAIN", "PARSE", "LEX" };

ClockReading clocks;

static ClockReading read_made_up_clocks(void)
{
    return clocks;
}

const char *path_of(const Replay *replay, const char *name)
{
    static char path[2 * PATH_MAX];

    snprintf(path, sizeof path, "%s/%s", replay->directory, name);
    return path;
}

static struct stat status_of(const Replay *replay, const char *name)
{
    struct stat status;

    assert_int_equal(stat(path_of(replay, name), &status), 0);
    return status;
}

void write_program(const Replay *replay, const char *name, const char *const *names)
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

void set_clocks(const Replay *replay, const char *name, int64_t changed, int64_t now)
{
    clocks.realtime = timespec_nsec(status_of(replay, name).st_ctim) + now - changed;
    clocks.monotonic = START_NSEC + now;
    clocks.tick = 10 * MSEC;
}

int set_up(void **state)
{
    Replay *replay = *state = NEW(Replay);
    _cleanup_free_ char *pattern = must_asprintf("%s/profd-XXXXXX", getenv("TMPDIR") ?: "/tmp");

    if (!mkdtemp(pattern) || !realpath(pattern, replay->directory))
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

int tear_down(void **state)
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

    int r = rmdir(replay->directory);
    free(replay);
    return r;
}

StreamRecord next_record(Replay *replay, StreamType type, uint32_t pid, uint32_t tid)
{
    replay->time += NSEC_PER_MSEC;
    return (StreamRecord){
        .type = type, .time = replay->time, .pid = pid, .tid = tid, .origin = replay->origin
    };
}

void add_name(Replay *replay, StreamType type, uint32_t pid, uint32_t tid, const char *name)
{
    StreamRecord record = next_record(replay, type, pid, tid);

    snprintf(record.name, sizeof record.name, "%s", name);
    stream_record_append(&replay->stream, &record);
}

void add_fork(Replay *replay, uint32_t parent, uint32_t pid, uint32_t tid)
{
    StreamRecord record = next_record(replay, STREAM_FORK, pid, tid);

    record.parent.pid = record.parent.tid = parent;
    stream_record_append(&replay->stream, &record);
}

void add_exit(Replay *replay, uint32_t pid, uint32_t tid)
{
    StreamRecord record = next_record(replay, STREAM_EXIT, pid, tid);

    stream_record_append(&replay->stream, &record);
}

void add_mmap_of_part(Replay *replay, uint32_t pid, const char *name, size_t first, size_t end)
{
    StreamRecord record = next_record(replay, STREAM_MMAP, pid, pid);

    record.mmap =
        (PerfMmap){ CODE + function_offset(first), (end - first) * FUNCTION_BYTES,
                    function_offset(first), .identity.inode = status_of(replay, name).st_ino };
    stream_record_append_text(&replay->stream, &record, path_of(replay, name));
}

void add_exec(Replay *replay, uint32_t pid, const char *name)
{
    add_name(replay, STREAM_EXEC, pid, pid, name);
    add_mmap_of_part(replay, pid, name, 0, N_FUNCTIONS);
}

void add_kernel_symbol(Replay *replay, const char *module, const char *name)
{
    StreamRecord record = { .type = STREAM_KERNEL_SYMBOL, .symbol_size = 100 };
    size_t position = stream_record_begin(&replay->stream, &record);

    buffer_append_string(&replay->stream, module);
    buffer_append_string(&replay->stream, name);
    stream_record_end(&replay->stream, position);
}

static uint64_t in(size_t function)
{
    return CODE + function_offset(function) + 32;
}

void add_stack(Replay *replay, uint32_t pid, uint32_t tid, const char *user, const char *kernel,
               uint32_t flags)
{
    StreamRecord record = next_record(replay, STREAM_SAMPLE, pid, tid);
    uint64_t registers[17] = { [7] = STACK, [8] = in(*user - '0') }; /* in perf's order */

    record.sample =
        (StreamSample){ .weight = 1000,
                        .cpu = tid % 4,
                        .flags = flags,
                        .event = flags & (STREAM_SAMPLE_BLOCKED | STREAM_SAMPLE_PREEMPTED) ? 1 : 0,
                        .n_kernel_frames = (uint32_t)strlen(kernel),
                        .n_registers = ELEMENTSOF(registers),
                        .stack_size = 8 * (uint32_t)(strlen(user) - 1) };

    size_t position = stream_record_begin(&replay->stream, &record);
    for (; *kernel; kernel++)
        buffer_append(&replay->stream, &(KernelFrame){ *kernel - '0', 4 }, sizeof(KernelFrame));
    buffer_append(&replay->stream, registers, sizeof registers);
    while (*++user)
        buffer_append(&replay->stream, &(uint64_t){ in(*user - '0') }, sizeof(uint64_t));
    stream_record_end(&replay->stream, position);
}

void add_sample(Replay *replay, uint32_t pid, uint32_t tid)
{
    add_stack(replay, pid, tid, "10", "", 0);
}

void find_files(Replay *replay)
{
    Buffer *stream = &replay->stream;
    StreamView view;

    for (size_t *used = &replay->found_bytes; *used < stream->n; *used += view.record.size) {
        assert_true(stream_record_parse(stream->items + *used, stream->n - *used, &view) > 0);

        MappedFile *file = finder_take(&replay->finder, &view);
        if (file)
            VECTOR_PUSH(&replay->files, file);
    }
}

void begin_recording(Replay *replay)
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

void build(Replay *replay, const Buffer *records, MappedFile **files)
{
    StreamView view;

    builder_begin_batch(replay->builder);
    for (size_t used = 0, n = 1; used < records->n; used += view.record.size, n++) {
        assert_true(stream_record_parse(records->items + used, records->n - used, &view) > 0);
        builder_add(replay->builder, &view, view.record.type == STREAM_MMAP ? *files++ : NULL);
        if (n % 1000 == 0)
            assert_int_equal(builder_commit(replay->builder), 0);
    }
    builder_end_batch(replay->builder);
}

void append_text(Buffer *out, const char *text)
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
        const ThreadRow *thread = &reader->recording.threads.items[sample->thread - 1];

        append_text(out, reader->recording.processes.items[thread->process - 1].name);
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

void open_recording(Replay *replay)
{
    _cleanup_close_ int fd = open(path_of(replay, "recording"), O_RDONLY | O_CLOEXEC);
    Error error;

    reader_freep(&replay->reader);
    assert_int_equal(reader_open(fd, &replay->reader, &error), 0);
}

const char *end_recording(Replay *replay)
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

const char *recorded(Replay *replay)
{
    find_files(replay);
    begin_recording(replay);
    build(replay, &replay->stream, replay->files.items);
    return end_recording(replay);
}
