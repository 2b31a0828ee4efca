/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The BPF program that runs at each tick of a timer (a sampling perf event). It samples the current
 * task for the recordings that the task is in. */
#pragma once

#include "daemon/collector/bpf/samples.h"
#include "daemon/collector/bpf/usage.h"
#include "daemon/shared/branch-rate.h"

#define BYTES_PER_INTERRUPT (1024UL * 1024)
/* On average, a clock gets another period after this many ticks. */
#define TICKS_PER_PERIOD 512

typedef struct Tick {
    TickContext *context;
    Scratch *scratch;
    Member *member;
    __u64 budget, period, ip;
    __u32 timer, index;
    bool is_in_kernel, was_taken;
} Tick;

static __always_inline void add_branches(Tick *tick)
{
    Scratch *scratch = tick->scratch;
    __u64 used = at_most(scratch->sample.n_registers + scratch->sample.n_chain,
                         N_SAMPLED_REGISTERS + 2 * CHAIN_MAX + 1);
    long bytes = bpf_read_branch_records((void *)tick->context, &scratch->words[used],
                                         BRANCHES_MAX * BRANCH_WORDS * sizeof(__u64), 0);

    if (bytes > 0)
        scratch->sample.n_branches = (__u64)bytes / (BRANCH_WORDS * sizeof(__u64));
}

static __noinline void take_sample(Tick *tick, __u32 id, BpfRecording *recording, __u32 restriction)
{
    Scratch *scratch = tick->scratch;
    CollectorSample *sample = &scratch->sample;

    start_sample(bpf_get_current_task_btf(), tick->member, scratch, RECORD_SAMPLE);
    sample->period = tick->period;
    sample->index = tick->index;
    if (restriction != RECORD_HIDDEN && tick->is_in_kernel)
        sample->record.flags |= RECORD_IN_KERNEL;
    if (!restriction || (sample->record.flags & RECORD_IN_KERNEL))
        sample->ip = tick->ip;

    capture_current_task(tick->context, scratch, recording, restriction);
    if (!restriction && (recording->flags & WANTS_BRANCHES) && tick->index == 0)
        add_branches(tick);
    if (!send_sample(id, recording, scratch, &tick->budget))
        __sync_fetch_and_add(&recording->counters.lost_samples, 1);
    tick->was_taken = true;
}

/* Wakes the emulator's thread for this CPU, which then preempts the task. The record's period is
 * the number of ticks that it stands for. */
static __noinline void trigger_emulator(Tick *tick, __u32 id, BpfRecording *recording)
{
    struct task_struct *task = bpf_get_current_task_btf();
    Scratch *scratch = tick->scratch;
    __u64 stride = recording->trigger_stride;

    if (recording->flags & WANTS_SLOWER_TRIGGERS)
        stride *= branch_rate_stride(recording->triggers);
    if (__sync_fetch_and_add(&recording->user_ticks, 1) % stride != 0)
        return;

    start_sample(task, tick->member, scratch, RECORD_TRIGGER);
    read_user_registers(task, scratch);
    add_user_registers(scratch);
    scratch->sample.period = stride;
    scratch->sample.ip = tick->ip;
    measure_stack(task, scratch, TRIGGER_STACK_BYTES);

    void *ring = find_ring(id, scratch->sample.record.cpu);
    if (ring && write_sample(ring, scratch, BPF_RB_FORCE_WAKEUP))
        __sync_fetch_and_add(&recording->triggers, 1);
    else
        __sync_fetch_and_add(&recording->counters.lost_triggers, 1);
}

static long sample_member(__u32 index, Tick *tick)
{
    Member *member = tick->member;
    if (!member)
        return 1;

    __u32 word = *membership_at(member, index);
    __u32 id = MEMBERSHIP_ID(word), state = MEMBERSHIP_STATE(word);
    __u64 key = PAIR_KEY(tick->timer, id);
    BpfRecording *recording = find_recording(id);
    if (!recording || recording->is_paused || !state_is_recorded(state) ||
        !bpf_map_lookup_elem(&subscriptions, &key))
        return 0;

    __u32 restriction = restriction_of(bpf_get_current_task_btf(), member, recording, state);
    if (tick->index < recording->n_events)
        take_sample(tick, id, recording, restriction);
    if (recording->trigger_stride > 0 && tick->index == recording->trigger_index && !restriction &&
        !tick->is_in_kernel)
        trigger_emulator(tick, id, recording);
    return 0;
}

static long sample_scope(__u32 index, Tick *tick)
{
    const BpfScopes *found = bpf_map_lookup_elem(&scopes, &tick->timer);
    if (!found)
        return 1;

    __u32 id = found->ids[at_most(index, SCOPES_MAX - 1)];
    BpfRecording *recording = find_recording(id);
    if (recording && !recording->is_paused)
        take_sample(tick, id, recording, 0);
    return 0;
}

/* A clock ticks a little faster than was asked, by another amount on each CPU and from time to
 * time, so that no work stays in step with it. Skipping the surplus keeps the rate. */
static __always_inline bool is_surplus_tick(__u32 timer)
{
    __u64 key = PAIR_KEY(timer, bpf_get_smp_processor_id());
    const BpfTimer *state = bpf_map_lookup_elem(&timers, &key);

    return state && bpf_get_prandom_u32() < state->skip;
}

SEC("perf_event")
int on_tick(TickContext *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 cookie = bpf_get_attach_cookie(context);
    Tick tick = { .context = context,
                  .scratch = take_scratch(SCRATCH_TICK),
                  .budget = BYTES_PER_INTERRUPT,
                  .period = context->sample_period,
                  .ip = context->registers.ip,
                  .timer = cookie >> 32,
                  .index = (__u16)cookie,
                  .is_in_kernel = registers_are_of_kernel(&context->registers) };

    if (!tick.scratch || ((cookie & COOKIE_IS_CLOCK) && is_surplus_tick(tick.timer)))
        return 0;

    bpf_loop(SCOPES_MAX, sample_scope, &tick, 0);
    Member *member = find_member(task);
    if (member) {
        tick.member = member;
        charge_cpu_time(task, member);
        bpf_loop(member->n_memberships, sample_member, &tick, 0);
        report_usage_if_due(task, member);
    }

    if (tick.was_taken && (cookie & COOKIE_IS_CLOCK) &&
        bpf_get_prandom_u32() % TICKS_PER_PERIOD == 0)
        write_notice(
            &(Notice){ NOTICE_TIMER, .cpu = bpf_get_smp_processor_id(), .timer = tick.timer }, NULL,
            false);

    /* Zero keeps the kernel from writing a sample of its own. */
    return 0;
}
