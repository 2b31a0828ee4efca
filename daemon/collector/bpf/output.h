/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes to the BPF ring buffers: those of the recordings, and the collector's own ring of
 * notices. */
#pragma once

#include "daemon/collector/bpf/members.h"
#include "daemon/collector/bpf/runtimes.h"

/* In an NMI a reservation fails while another CPU holds the ring's lock, which is brief. */
#define RESERVE_ATTEMPTS 3
/* Samples leave 1/RESERVED_PARTS of a ring free for fork, exec and exit records. */
#define RESERVED_PARTS 8
#define ARGUMENT_BYTES_MAX 32768
#define ARGUMENT_PIECE 256

static __always_inline void start_record_at(CollectorRecord *record, __u16 type, __u32 pid,
                                            __u32 tid, __u64 time)
{
    *record = (CollectorRecord){
        .time = time, .pid = pid, .tid = tid, .cpu = bpf_get_smp_processor_id(), .type = type
    };
}

static __always_inline void start_record(CollectorRecord *record, __u16 type, __u32 pid, __u32 tid)
{
    start_record_at(record, type, pid, tid, bpf_ktime_get_ns());
}

static __always_inline __u64 ring_room_for_samples(void *ring)
{
    __u64 size = bpf_ringbuf_query(ring, BPF_RB_RING_SIZE);
    __u64 taken = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) + size / RESERVED_PARTS;

    return taken < size ? size - taken : 0;
}

/* Returns the wake-up flag for a record. A wake-up costs the task an interrupt, so a sampler that
 * is busy polls instead. */
static __noinline __u64 choose_wakeup(void *ring, BpfRecording *recording, __u64 size, __u64 now)
{
    __u64 threshold = bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) / COLLECTOR_WAKE_PARTS;
    __u64 used = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
    bool was_quiet = false;

    if ((__s64)(now - recording->last_wake) > COLLECTOR_QUIET_NSEC / 2) {
        was_quiet = now - recording->last_wake > COLLECTOR_QUIET_NSEC;
        recording->last_wake = now;
    }
    if (was_quiet && !(recording->flags & WANTS_FEW_WAKEUPS))
        return BPF_RB_FORCE_WAKEUP;
    return used < threshold && used + size + 2UL * BPF_RINGBUF_HDR_SZ >= threshold
               ? BPF_RB_FORCE_WAKEUP
               : BPF_RB_NO_WAKEUP;
}

/* Copies a task's memory into a reserved record, piece by piece. */
typedef struct Copy {
    struct bpf_dynptr *record;
    __u64 address;
    __u32 offset;
} Copy;

/* A page that is not present reads as zeros. Such a page is the untouched part of a large frame. */
static long copy_stack_chunk(__u32 index, Copy *copy)
{
    __u32 done = index * COLLECTOR_STACK_CHUNK;
    void *place = bpf_dynptr_data(copy->record, copy->offset + done, COLLECTOR_STACK_CHUNK);

    if (!place)
        return 1;
    bpf_probe_read_user(place, COLLECTOR_STACK_CHUNK, (void *)(copy->address + done));
    return 0;
}

/* Writes the sample in SCRATCH, followed by the runtime's state and by `stack_size` bytes of the
 * current task's stack. */
static __noinline bool write_sample(void *ring, Scratch *scratch, __u64 wakeup)
{
    const CollectorSample *sample = &scratch->sample;
    __u64 n_words = sample->n_registers + sample->n_chain + sample->n_branches * BRANCH_WORDS;
    __u32 head = sizeof *sample + at_most(n_words * sizeof(__u64), sizeof scratch->words);
    struct bpf_dynptr record;
    RuntimeWalk *walk = sample->runtime_size > 0 ? find_walk(scratch) : NULL;
    Copy copy = { &record, collector_stack_start(scratch->user.sp), head + sample->runtime_size };

    if (bpf_ringbuf_reserve_dynptr(ring, copy.offset + sample->stack_size, 0, &record) < 0) {
        bpf_ringbuf_discard_dynptr(&record, 0);
        return false;
    }
    bpf_dynptr_write(&record, 0, &scratch->sample, head, 0);
    if (walk)
        bpf_dynptr_write(&record, head, walk->output.words,
                         at_most(sample->runtime_size, RUNTIME_STATE_BYTES_MAX), 0);
    bpf_loop(sample->stack_size / COLLECTOR_STACK_CHUNK, copy_stack_chunk, &copy, 0);
    bpf_ringbuf_submit_dynptr(&record, wakeup);
    return true;
}

/* Writes a record of SIZE bytes that has no stack. */
static __noinline bool write_record(__u32 id, BpfRecording *recording, CollectorRecord *record,
                                    __u64 size, bool is_urgent)
{
    void *ring = find_ring(id, SAMPLER_RING);
    if (!ring)
        return false;

    __u64 wakeup = choose_wakeup(ring, recording, size, record->time);
    if (bpf_ringbuf_output(ring, record, size, is_urgent ? BPF_RB_FORCE_WAKEUP : wakeup) == 0)
        return true;
    __sync_fetch_and_add(&recording->counters.missed_bytes, size);
    return false;
}

static __always_inline bool write_event(__u32 id, BpfRecording *recording, CollectorEvent *event,
                                        bool is_urgent)
{
    return write_record(id, recording, &event->record, sizeof *event, is_urgent);
}

/* Writes the event and the text in SCRATCH, if they leave room for forks, execs and exits. */
static __always_inline bool write_event_with_text(__u32 id, BpfRecording *recording,
                                                  Scratch *scratch)
{
    __u64 size = sizeof scratch->event + at_most(scratch->text_size, SCRATCH_TEXT_BYTES);
    void *ring = find_ring(id, SAMPLER_RING);

    if (ring && ring_room_for_samples(ring) >= size)
        return write_record(id, recording, &scratch->event.record, size, false);
    __sync_fetch_and_add(&recording->counters.missed_bytes, size);
    return false;
}

static __always_inline void write_event_or_count(__u32 id, BpfRecording *recording,
                                                 CollectorEvent *event, bool is_urgent)
{
    if (!write_event(id, recording, event, is_urgent))
        __sync_fetch_and_add(&recording->counters.lost_events, 1);
}

typedef struct ArgumentCopy {
    Copy copy;
    __u32 size;
    bool has_failed;
} ArgumentCopy;

static long copy_argument_piece(__u32 index, ArgumentCopy *arguments)
{
    const Copy *copy = &arguments->copy;
    __u32 done = index * ARGUMENT_PIECE;
    char piece[ARGUMENT_PIECE / 4];

    for (int i = 0; i < 4 && done < arguments->size; i++, done += sizeof piece) {
        __u64 size = at_most(arguments->size - done, sizeof piece);

        arguments->has_failed |= bpf_probe_read_user(piece, size, (void *)(copy->address + done));
        bpf_dynptr_write(copy->record, copy->offset + done, piece, size, 0);
    }
    return 0;
}

/* Writes a RECORD_EXEC with the current task's command line. Returns false if it wrote nothing. */
static __noinline bool write_exec_with_arguments(__u32 id, BpfRecording *recording,
                                                 CollectorEvent *event, struct mm_struct *mm)
{
    __u64 size = mm->arg_end - mm->arg_start;
    void *ring = find_ring(id, SAMPLER_RING);
    struct bpf_dynptr record;
    ArgumentCopy arguments = { { &record, mm->arg_start, sizeof *event }, size };

    if (!ring || size > ARGUMENT_BYTES_MAX || ring_room_for_samples(ring) < size)
        return false;

    __u64 wakeup = choose_wakeup(ring, recording, sizeof *event + size, event->record.time);
    if (bpf_ringbuf_reserve_dynptr(ring, sizeof *event + size, 0, &record) < 0) {
        bpf_ringbuf_discard_dynptr(&record, 0);
        return false;
    }
    bpf_dynptr_write(&record, 0, event, sizeof *event, 0);
    bpf_loop(size / ARGUMENT_PIECE + 1, copy_argument_piece, &arguments, 0);
    if (arguments.has_failed) {
        bpf_ringbuf_discard_dynptr(&record, wakeup);
        return false;
    }
    bpf_ringbuf_submit_dynptr(&record, wakeup);
    return true;
}

/* Sends a notice to the collector, followed by the memberships of MEMBER unless that is NULL. */
static __noinline void write_notice(Notice *notice, Member *member, bool is_urgent)
{
    __u64 size = member ? at_most(member->n_memberships, MEMBERSHIPS_MAX) * sizeof(__u32) : 0;
    bool is_filling =
        bpf_ringbuf_query(&notices, BPF_RB_AVAIL_DATA) > NOTICE_RING_BYTES / COLLECTOR_WAKE_PARTS;
    struct bpf_dynptr record;

    if (bpf_ringbuf_reserve_dynptr(&notices, sizeof *notice + size, 0, &record) < 0) {
        bpf_ringbuf_discard_dynptr(&record, 0);
        __sync_fetch_and_add(&globals.lost_notices, 1);
        return;
    }
    bpf_dynptr_write(&record, 0, notice, sizeof *notice, 0);
    if (member)
        bpf_dynptr_write(&record, sizeof *notice, member->memberships, size, 0);
    bpf_ringbuf_submit_dynptr(&record,
                              is_urgent || is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
