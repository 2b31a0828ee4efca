/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/shared/collector-protocol.h"

#include <unistd.h>

#include "common/base/cursor.h"
#include "common/runtime/state.h"
#include "common/unwind/arch.h"

#define EMULATOR_RINGS_BYTES (2 * MIB)
#define EMULATOR_RING_BYTES_MIN (16 * KIB)
#define EMULATOR_RING_BYTES_MAX (256 * KIB)

/* A program can cause a thousand samples of allocations or system calls within milliseconds, before
 * a ring could grow. */
#define BURST_RING_BYTES (16 * MIB)

static bool has_bursts(const Plan *plan)
{
    return plan_has_kind(plan, EVENT_KIND_HEAP_ALLOCATED) ||
           plan_has_kind(plan, EVENT_KIND_SYSCALLS);
}

uint64_t collector_first_ring_bytes(const Plan *plan)
{
    if (plan->counts)
        return 0;
    return has_bursts(plan) ? BURST_RING_BYTES : SAMPLER_RING_BYTES;
}

uint64_t collector_least_ring_bytes(const Plan *plan)
{
    return has_bursts(plan) ? BURST_RING_BYTES : SAMPLER_RING_BYTES_MIN;
}

uint64_t collector_emulator_ring_bytes(size_t n_cpus)
{
    uint64_t bytes = EMULATOR_RING_BYTES_MAX;

    while (bytes * n_cpus > EMULATOR_RINGS_BYTES && bytes > EMULATOR_RING_BYTES_MIN)
        bytes /= 2;
    return MAX(bytes, (uint64_t)getpagesize());
}

uint64_t sample_stack_pointer(const PerfSample *sample)
{
    const Architecture *architecture = ARCHITECTURE_NATIVE;
    uint64_t mask = architecture->perf_mask;

    for (size_t i = 0; architecture->from_perf[i] != architecture->sp; i++)
        mask &= mask - 1;
    return perf_sample_register(sample, (unsigned)__builtin_ctzll(mask));
}

static void find_stack(Cursor *cursor, uint64_t size, PerfSample *sample)
{
    uint64_t sp = sample_stack_pointer(sample), below = sp - collector_stack_start(sp);
    const uint8_t *copy = cursor_take(cursor, size);

    if (copy && size > below) {
        sample->stack = copy + below;
        sample->stack_size = size - below;
        sample->red_zone = COLLECTOR_RED_ZONE;
    }
}

int collector_decode_sample(const void *data, size_t size, bool has_stack, PerfRecord *ret)
{
    const Architecture *architecture = ARCHITECTURE_NATIVE;
    Cursor cursor = cursor_make(data, size);
    CollectorSample from;

    cursor_read(&cursor, &from, sizeof from);
    PerfRecord record = { .type = PERF_RECORD_SAMPLE,
                          .misc = from.record.flags & RECORD_IN_KERNEL ? PERF_RECORD_MISC_KERNEL
                                                                       : PERF_RECORD_MISC_USER,
                          .pid = from.record.pid,
                          .tid = from.record.tid,
                          .cpu = from.record.cpu,
                          .time = from.record.time };
    PerfSample *sample = &record.sample;

    *sample = (PerfSample){ .ip = from.ip,
                            .period = from.period,
                            .cgroup_id = from.cgroup_id,
                            .n_registers = from.n_registers,
                            .n_chain = from.n_chain,
                            .n_branches = from.n_branches };
    if (from.n_registers > 0) {
        sample->registers_mask = architecture->perf_mask | architecture->perf_flags;
        sample->registers_abi =
            from.record.flags & RECORD_32_BIT ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
    }
    sample->registers = cursor_take_array(&cursor, from.n_registers, sizeof(uint64_t));
    sample->chain = cursor_take_array(&cursor, from.n_chain, sizeof(uint64_t));
    sample->branches = cursor_take_array(&cursor, from.n_branches, sizeof(PerfBranch));
    sample->runtime = cursor_take(&cursor, from.runtime_size);
    sample->runtime_size = from.runtime_size;
    sample->is_whole_stack = from.record.flags & RECORD_WHOLE_STACK;
    if (cursor.failed || from.runtime_size > RUNTIME_STATE_BYTES_MAX ||
        from.runtime_size % 8 != 0 ||
        from.n_registers != __builtin_popcountll(sample->registers_mask))
        return -EBADMSG;

    size_t head = size - cursor.left;
    if (has_stack)
        find_stack(&cursor, from.stack_size, sample);
    if (cursor.failed)
        return -EBADMSG;

    *ret = record;
    return (int)head;
}
