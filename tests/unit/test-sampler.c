/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The sampler's logic, on made-up records. */
#include <linux/bpf.h>
#include <stdio.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "daemon/sampler/backpressure.h"
#include "daemon/sampler/calibration.h"
#include "daemon/sampler/off-cpu.h"
#include "daemon/sampler/ring-size.h"
#include "daemon/sampler/task-access.h"
#include "daemon/shared/bpf-ring.h"
#include "daemon/shared/collector-protocol.h"
#include "tests/unit/unit.h"

#define MSEC NSEC_PER_MSEC

enum {
    SHELL = 10,
    CHILD,
    STRANGER
};

static Sanitizer sanitizer;
static TaskAccess access_state;
static uint64_t now;
static bool is_readable;

static bool synthesize(Sanitizer *out, TaskId task, uint64_t time)
{
    if (is_readable)
        sanitizer_add_found_process(out, &(PerfRecord){ .pid = task.pid, .text = "found" });
    return is_readable;
}

static int set_up(void **state)
{
    sanitizer = (Sanitizer){ .architecture = ARCHITECTURE_NATIVE, .wants_stacks = true };
    access_state = (TaskAccess){ .sanitizer = &sanitizer, .synthesize = synthesize };
    is_readable = true;
    return 0;
}

static int tear_down(void **state)
{
    task_access_done(&access_state);
    sanitizer_done(&sanitizer);
    return 0;
}

static PerfRecord next_record(uint32_t type, uint32_t pid, const char *text)
{
    return (PerfRecord){ type, .pid = pid, .tid = pid, .time = ++now, .text = text };
}

static void map(uint32_t pid, const char *path)
{
    PerfRecord record = next_record(PERF_RECORD_MMAP2, pid, path);

    task_access_filter(&access_state, &record);
}

static void fork_child(bool is_hidden)
{
    PerfRecord record = next_record(PERF_RECORD_FORK, CHILD, NULL);

    record.parent.pid = record.parent.tid = SHELL;
    task_access_fork(&access_state, &record, is_hidden, now);
}

static void begin_exec_by_bpf(uint32_t pid)
{
    PerfRecord record = next_record(0, pid, NULL);

    task_access_begin_exec(&access_state, &record);
}

static void begin_exec_by_sideband(uint32_t pid)
{
    PerfRecord record = next_record(PERF_RECORD_COMM, pid, "name");

    record.misc = PERF_RECORD_MISC_COMM_EXEC;
    task_access_filter(&access_state, &record);
}

static void end_exec(uint32_t pid, const char *name, bool is_hidden)
{
    PerfRecord record = next_record(0, pid, name);

    task_access_end_exec(&access_state, &record, is_hidden, "arguments", sizeof "arguments");
}

static void exit_process(uint32_t pid)
{
    PerfRecord record = next_record(PERF_RECORD_EXIT, pid, NULL);

    task_access_exit(&access_state, &record, true);
}

static Visibility sample(uint32_t pid, Visibility allowed)
{
    PerfRecord record = next_record(PERF_RECORD_SAMPLE, pid, NULL);

    return task_access_judge(&access_state, &record, allowed, now);
}

/* Empties the sanitizer. Returns a word for each record that it held. */
static const char *output(void)
{
    static char text[4096];
    size_t used = 0;
    StreamView view;

    *text = '\0';
    for (size_t at = 0; at < sanitizer.out.n; at += view.record.size) {
        assert_true(stream_record_parse(sanitizer.out.items + at, sanitizer.out.n - at, &view) > 0);

        const char *words[] = { [STREAM_FORK] = "fork",
                                [STREAM_EXEC] = view.record.name,
                                [STREAM_EXIT] = "exit",
                                [STREAM_MMAP] = view.path,
                                [STREAM_FOUND_PROCESS] = view.record.name,
                                [STREAM_ARGUMENTS] = view.arguments };
        used += (size_t)snprintf(text + used, sizeof text - used, "%s%s", used ? " " : "",
                                 words[view.record.type]);
    }
    sanitizer.out.n = 0;
    return text;
}

static void an_execs_mappings_wait_for_its_verdict(void **state)
{
    task_access_admit(&access_state, SHELL, ++now);
    fork_child(false);
    begin_exec_by_bpf(CHILD);
    begin_exec_by_sideband(CHILD);
    map(CHILD, "/bin/cc");
    assert_string_equal(output(), "found fork");

    end_exec(CHILD, "cc", false);
    map(CHILD, "/lib/libc");
    assert_int_equal(sample(CHILD, VISIBLE_ALL), VISIBLE_ALL);
    assert_string_equal(output(), "cc arguments /bin/cc /lib/libc");
    assert_int_equal(access_state.n_executing + access_state.to_check.n, 0);
}

static void a_hidden_program_ends_as_it_begins_and_is_checked_again(void **state)
{
    task_access_admit(&access_state, SHELL, ++now);
    begin_exec_by_bpf(SHELL);
    map(SHELL, "/bin/sudo");
    end_exec(SHELL, "sudo", true);
    map(SHELL, "/lib/secret");
    fork_child(true);
    map(CHILD, "/lib/secret");
    assert_string_equal(output(), "found sudo exit");
    assert_int_equal(access_state.to_check.n, 1);

    /* The check passes while the stream is still at the hidden time. */
    task_access_admit(&access_state, SHELL, now + 3);
    assert_int_equal(sample(SHELL, VISIBLE_NOTHING), VISIBLE_NOTHING);
    map(SHELL, "/lib/secret");
    map(SHELL, "/lib/later");
    assert_string_equal(output(), "found /lib/later");
}

static void a_hidden_task_is_checked_once_a_second(void **state)
{
    fork_child(true);
    for (int i = 0; i < 2500; i++, now += MSEC)
        assert_int_equal(sample(CHILD, VISIBLE_NOTHING), VISIBLE_NOTHING);
    assert_int_equal(access_state.to_check.n, 3);
}

static void nothing_passes_of_a_stranger_or_of_a_reused_pid(void **state)
{
    task_access_admit(&access_state, SHELL, ++now);
    map(STRANGER, "/lib/secret");
    exit_process(SHELL);
    begin_exec_by_sideband(SHELL);
    map(SHELL, "/lib/secret");
    assert_string_equal(output(), "found exit");
}

static void after_a_gap_a_process_is_read_again_once(void **state)
{
    task_access_admit(&access_state, SHELL, ++now);
    task_access_note_gap(&access_state, true, ++now);
    map(SHELL, "/lib/secret");
    assert_string_equal(output(), "found");

    sample(SHELL, VISIBLE_ALL);
    sample(SHELL, VISIBLE_ALL);
    map(SHELL, "/lib/later");
    assert_string_equal(output(), "found /lib/later");
}

/* Either start of an exec may be lost, or any one event of the BPF program, which is then known. */
static void no_mapping_of_a_hidden_program_passes_whatever_is_lost(void **state)
{
    uint64_t seed = 13;
    bool is_hidden = false;
    size_t n_shown = 0;

    task_access_admit(&access_state, SHELL, ++now);
    for (int step = 0; step < 20000; step++) {
        uint32_t loss = random_below(&seed, 5);

        is_hidden = random_below(&seed, 2);
        is_readable = !is_hidden;
        if (loss == 1 || loss == 3)
            task_access_note_gap(&access_state, true, now + random_below(&seed, 9));
        if (loss != 1)
            begin_exec_by_bpf(SHELL);
        if (loss != 2)
            begin_exec_by_sideband(SHELL);
        map(SHELL, is_hidden ? "/secret" : "/open");
        if (loss != 3)
            end_exec(SHELL, "program", is_hidden);
        map(SHELL, is_hidden ? "/secret" : "/open");
        if (random_below(&seed, 2))
            sample(SHELL, is_hidden ? VISIBLE_NOTHING : VISIBLE_ALL);

        const char *text = output();
        assert_null(strstr(text, "/secret"));
        n_shown += strstr(text, "/open") != NULL;
    }
    assert_in_range(n_shown, 6000, 11000);
}

static const StreamSample *only_sample(void)
{
    assert_int_equal(sanitizer.out.n, ((const StreamRecord *)sanitizer.out.items)->size);
    sanitizer.out.n = 0;
    return &((const StreamRecord *)sanitizer.out.items)->sample;
}

static void a_wait_gets_the_stack_of_its_slot_or_counts_as_cut(void **state)
{
    _cleanup_(off_cpu_done) OffCpu off_cpu = { &sanitizer, .period_nsec = MSEC };
    PerfRecord record = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, SHELL, SHELL, .cpu = 1 };

    off_cpu_set_stack(&off_cpu, &record, VISIBLE_KERNEL, 2);
    assert_int_equal(sanitizer.out.n, 0);

    record.time = 100 * MSEC;
    record.misc = 0;
    off_cpu_add_wait(&off_cpu, &record, 2, 30 * MSEC, 80 * MSEC, UINT64_MAX);
    const StreamSample *known = only_sample();
    assert_int_equal(known->weight, 20 * MSEC);
    assert_int_equal(known->flags, STREAM_SAMPLE_BLOCKED);
    assert_int_equal(known->n_kernel_frames, 1);

    record.time = 200 * MSEC;
    off_cpu_add_wait(&off_cpu, &record, 1, 30 * MSEC, 0, UINT64_MAX);
    assert_int_equal(only_sample()->flags, STREAM_SAMPLE_BLOCKED | STREAM_SAMPLE_CUT);
}

static void a_detuned_clock_keeps_its_rate_and_weight(void **state)
{
    _cleanup_free_ Plan *plan = NEW(Plan);
    uint64_t shortest = UINT64_MAX, longest = 0;

    plan->n_events = 1;
    plan->events[0] =
        (PlannedEvent){ .is_software = true, .kind = EVENT_KIND_CPU_TIME, .frequency = 1000 };
    srandom(1);
    for (int i = 0; i < 1000; i++) {
        plan_detune(plan);
        uint64_t period = plan_event_attr(plan, 0, 0).sample_period;
        double kept = 1 - plan_surplus_threshold(plan) / 4294967296.0;

        assert_in_range((uint64_t)((double)period / kept), MSEC - 2, MSEC + 2);
        assert_int_equal(plan_sample_weight(plan->events, period), MSEC);
        assert_int_equal(plan_sample_weight(plan->events, 3 * period), 3 * MSEC);
        shortest = MIN(shortest, period);
        longest = MAX(longest, period);
    }
    assert_in_range(shortest, 960000, 961000);
    assert_in_range(longest, 989000, 990000);
}

static void ticks_in_excess_of_the_cpu_time_are_dropped(void **state)
{
    for (uint64_t percent = 60; percent <= 100; percent += 20) {
        Calibration calibration = {};
        uint64_t seed = 14, kept = 0;

        for (uint64_t tick = 1; tick <= 50000; tick++) {
            kept += calibration_keeps(&calibration, MSEC, random_below(&seed, 1000) / 1000.0);
            if (tick % 100 == 0)
                calibration_update(&calibration, tick * MSEC * percent / 100);
        }
        assert_in_range(kept, 500 * percent - 500, 500 * percent + 500);
    }
}

/* Returns the size after a time with this many bytes a second. */
static uint64_t size_after(RingSizer *sizer, uint64_t size, uint64_t rate, int seconds)
{
    for (int i = 0; i < 100 * seconds; i++) {
        now += 10 * MSEC;
        size = ring_sizer_update(sizer, size, rate / 100, now);
    }
    return size;
}

static void a_ring_follows_its_traffic(void **state)
{
    RingSizer sizer = {};

    assert_int_equal(size_after(&sizer, SAMPLER_RING_BYTES, 3 * MIB, 20), SAMPLER_RING_BYTES);
    assert_int_equal(size_after(&sizer, SAMPLER_RING_BYTES, 80 * MIB, 1), 16 * MIB);
    assert_int_equal(size_after(&sizer, 16 * MIB, 0, 2), 16 * MIB);
    assert_int_equal(size_after(&sizer, 16 * MIB, 0, 9), SAMPLER_RING_BYTES_MIN);
    assert_int_equal(size_after(&sizer, MIB, 9 * GIB, 1), SAMPLER_RING_BYTES_MAX);
}

static void the_emulators_rings_fit_on_any_host(void **state)
{
    for (size_t cpus = 1; cpus <= 256; cpus++)
        assert_in_range(cpus * collector_emulator_ring_bytes(cpus), 256 * KIB,
                        MAX(4 * MIB, cpus * (uint64_t)getpagesize()));
}

static void a_bpf_ring_stops_at_an_unfinished_record_and_skips_discarded_ones(void **state)
{
    uint32_t data[16] = {
        [0] = 3, [4] = 8 | BPF_RINGBUF_DISCARD_BIT, [8] = 5 | BPF_RINGBUF_BUSY_BIT
    };
    uint64_t consumer = 0, producer = 48;
    BpfRing ring = { sizeof data, &consumer, &producer, .data = (const uint8_t *)data };
    size_t size = 0;

    assert_ptr_equal(bpf_ring_peek(&ring, &size), &data[2]);
    assert_int_equal(size, 3);
    bpf_ring_advance(&ring);
    assert_null(bpf_ring_peek(&ring, &size));
    assert_int_equal(bpf_ring_unread_bytes(&ring), 16);

    data[8] = 5;
    assert_ptr_equal(bpf_ring_peek(&ring, &size), &data[10]);
    bpf_ring_advance(&ring);
    assert_int_equal(consumer, 0);
    bpf_ring_release(&ring);
    assert_int_equal(consumer, 48);
}

static void a_recorder_is_stuck_only_once_it_has_had_time_to_read(void **state)
{
    PipeBacklog backlog = {};

    /* The recorder reads a small batch at once. A large one follows after a quiet second. */
    pipe_backlog_update(&backlog, false, KIB, 1000 * MSEC);
    pipe_backlog_update(&backlog, true, 0, 1001 * MSEC);
    pipe_backlog_update(&backlog, false, MIB, 2000 * MSEC);
    pipe_backlog_update(&backlog, false, 0, 2001 * MSEC);
    assert_int_equal(pipe_backlog_fullness(&backlog, 2001 * MSEC), 0);

    pipe_backlog_update(&backlog, false, KIB, 2200 * MSEC);
    assert_int_equal(pipe_backlog_fullness(&backlog, 2200 * MSEC), 100);

    pipe_backlog_update(&backlog, true, MIB, 2400 * MSEC);
    assert_int_equal(pipe_backlog_fullness(&backlog, 2400 * MSEC), 0);
    assert_int_equal(pipe_backlog_fullness(&backlog, 2600 * MSEC), 100);
}

static void another_profilers_flag_makes_no_build_id_of_an_inode(void **state)
{
    struct {
        struct perf_event_header header;
        uint64_t task, start, length, offset, device, inode, generation, protection;
        char path[8];
    } raw = { { PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID, sizeof raw },
              .device = 254,
              .inode = 77,
              .path = "/a" };
    PerfLayout layout = perf_layout_of(&(struct perf_event_attr){ .mmap2 = true });
    PerfRecord record;

    assert_int_equal(perf_record_decode(&layout, &raw, sizeof raw, &record), 0);
    assert_int_equal(record.mmap.identity.inode, 77);
    assert_int_equal(record.mmap.identity.build_id_size, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_execs_mappings_wait_for_its_verdict),
        TEST(a_hidden_program_ends_as_it_begins_and_is_checked_again),
        TEST(a_hidden_task_is_checked_once_a_second),
        TEST(nothing_passes_of_a_stranger_or_of_a_reused_pid),
        TEST(after_a_gap_a_process_is_read_again_once),
        TEST(no_mapping_of_a_hidden_program_passes_whatever_is_lost),
        TEST(a_wait_gets_the_stack_of_its_slot_or_counts_as_cut),
        cmocka_unit_test(another_profilers_flag_makes_no_build_id_of_an_inode),
        cmocka_unit_test(a_detuned_clock_keeps_its_rate_and_weight),
        cmocka_unit_test(ticks_in_excess_of_the_cpu_time_are_dropped),
        cmocka_unit_test(a_ring_follows_its_traffic),
        cmocka_unit_test(a_recorder_is_stuck_only_once_it_has_had_time_to_read),
        cmocka_unit_test(the_emulators_rings_fit_on_any_host),
        cmocka_unit_test(a_bpf_ring_stops_at_an_unfinished_record_and_skips_discarded_ones),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
