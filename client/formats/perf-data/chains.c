/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/perf-data/chains.h"

/* Past this, the records that wait go on without their user parts. */
#define WAITING_BYTES_MAX (64 * MIB)

typedef struct WaitingThread {
    uint32_t tid;
    Buffer records;          /* whole ones, each padded to 8 bytes */
    uint64_t awaited_cookie; /* while there are records */

    /* The last user part. A sample that comes just after it has the same cookie, and no other. */
    uint64_t cookie;
    VECTOR(uint64_t) user_part;
} WaitingThread;

static size_t thread_bytes(const WaitingThread *thread)
{
    return sizeof *thread + thread->records.capacity +
           thread->user_part.capacity * sizeof(uint64_t);
}

static void thread_free(WaitingThread *thread)
{
    vector_free(&thread->records);
    vector_free(&thread->user_part);
    free(thread);
}

static WaitingThread *get_thread(ChainJoiner *joiner, uint32_t tid)
{
    WaitingThread *thread = map_get_pointer(&joiner->threads, tid);

    if (!thread) {
        thread = NEW(WaitingThread);
        thread->tid = tid;
        map_put_pointer(&joiner->threads, tid, thread);
        joiner->bytes += thread_bytes(thread);
    }
    return thread;
}

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static bool is_deferred(const PerfRecord *record)
{
    return record->type == PERF_RECORD_SAMPLE && record->sample.n_chain >= 2 &&
           record->sample.chain[record->sample.n_chain - 2] == CONTEXT_USER_DEFERRED;
}

static uint64_t cookie_of(const PerfRecord *record)
{
    return record->sample.chain[record->sample.n_chain - 1];
}

static bool has_user_part(const WaitingThread *thread, const PerfRecord *record)
{
    return thread && thread->user_part.n > 0 && thread->cookie == cookie_of(record);
}

/* Starts a chain with the sample's kernel part. Returns the index of the marker that ended that. */
static size_t begin_chain(ChainJoiner *joiner, const PerfSample *sample)
{
    size_t i = 0;

    joiner->chain.n = 0;
    for (; i < sample->n_chain && sample->chain[i] != (uint64_t)PERF_CONTEXT_USER &&
           sample->chain[i] != CONTEXT_USER_DEFERRED;
         i++)
        VECTOR_PUSH(&joiner->chain, sample->chain[i]);
    VECTOR_PUSH(&joiner->chain, PERF_CONTEXT_USER);
    return i;
}

/* With --call-graph lbr, the branch stack has the calls that have not returned. */
static void add_calls(ChainJoiner *joiner, const PerfRecord *record)
{
    const PerfSample *sample = &record->sample;
    size_t marker = begin_chain(joiner, sample);

    if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER)
        VECTOR_PUSH(&joiner->chain, sample->ip);
    else if (marker + 1 < sample->n_chain && sample->chain[marker] != CONTEXT_USER_DEFERRED)
        VECTOR_PUSH(&joiner->chain, sample->chain[marker + 1]);
    else
        VECTOR_PUSH(&joiner->chain, sample->branches[0].to);

    /* A chain has return addresses, of which the byte before is looked up. */
    for (size_t i = 0; i < sample->n_branches; i++)
        VECTOR_PUSH(&joiner->chain, sample->branches[i].from + 1);
}

/* THREAD may be NULL. */
static int pass_on(ChainJoiner *joiner, const WaitingThread *thread, PerfRecord *record,
                   size_t event, Error *error)
{
    PerfSample *sample = &record->sample;
    ChainState state = CHAIN_JOINED;

    if (record->type == PERF_RECORD_SAMPLE && sample->n_branches > 0 &&
        perf_event_has_call_stacks(&joiner->metadata->events.items[event])) {
        add_calls(joiner, record);
    } else if (!is_deferred(record)) {
        return joiner->handle(record, event, CHAIN_AS_SAMPLED, joiner->userdata, error);
    } else if (has_user_part(thread, record)) {
        begin_chain(joiner, sample);
        VECTOR_APPEND(&joiner->chain, &thread->user_part);
    } else {
        begin_chain(joiner, sample);
        state = CHAIN_MISSING;
    }

    sample->chain = joiner->chain.items;
    sample->n_chain = joiner->chain.n;
    return joiner->handle(record, event, state, joiner->userdata, error);
}

static int release(ChainJoiner *joiner, WaitingThread *thread, Error *error)
{
    _cleanup_vector_ Buffer records = TAKE_VALUE(thread->records, (Buffer){});
    int r = 0;

    joiner->bytes -= records.capacity;
    for (size_t used = 0; r >= 0 && used < records.n;) {
        const struct perf_event_header *raw = (const void *)(records.items + used);
        PerfRecord record;

        r = perf_metadata_decode(joiner->metadata, raw, &record, error);
        if (r >= 0)
            r = pass_on(joiner, thread, &record, (size_t)r, error);
        used += padded(raw->size);
    }
    return r;
}

static int forget(ChainJoiner *joiner, WaitingThread *thread, Error *error)
{
    int r = release(joiner, thread, error);

    joiner->bytes -= thread_bytes(thread);
    map_remove(&joiner->threads, thread->tid);
    thread_free(thread);
    return r;
}

static void hold(ChainJoiner *joiner, WaitingThread *thread, const struct perf_event_header *raw)
{
    size_t end = thread->records.n + padded(raw->size);

    joiner->bytes -= thread_bytes(thread);
    buffer_append(&thread->records, raw, raw->size);
    VECTOR_EXTEND(&thread->records, end);
    joiner->bytes += thread_bytes(thread);
}

static int take_user_part(ChainJoiner *joiner, const PerfRecord *record, Error *error)
{
    WaitingThread *thread = get_thread(joiner, record->tid);

    joiner->bytes -= thread_bytes(thread);
    thread->cookie = record->deferred.cookie;
    thread->user_part.n = 0;
    for (size_t i = 0; i < record->deferred.n_chain; i++)
        VECTOR_PUSH(&thread->user_part, record->deferred.chain[i]);
    joiner->bytes += thread_bytes(thread);
    return release(joiner, thread, error);
}

static int take(ChainJoiner *joiner, const struct perf_event_header *raw, PerfRecord *record,
                size_t event, Error *error)
{
    WaitingThread *thread = map_get_pointer(&joiner->threads, record->tid);
    bool is_waiting = thread && thread->records.n > 0;

    if (record->type == RECORD_CALLCHAIN_DEFERRED)
        return take_user_part(joiner, record, error);

    /* The stack that the thread's samples were taken on is gone. */
    if (thread && (record->type == PERF_RECORD_EXIT || perf_record_is_exec(record)))
        return forget(joiner, thread, error) ?: pass_on(joiner, NULL, record, event, error);

    if (is_deferred(record) && !has_user_part(thread, record)) {
        /* A new cookie shows that the user part for the last one was lost. */
        int r = is_waiting && thread->awaited_cookie != cookie_of(record)
                    ? release(joiner, thread, error)
                    : 0;

        thread = get_thread(joiner, record->tid);
        thread->awaited_cookie = cookie_of(record);
        hold(joiner, thread, raw);
        return r;
    }

    if (!is_waiting || (record->type != PERF_RECORD_SAMPLE && record->type != PERF_RECORD_COMM))
        return pass_on(joiner, thread, record, event, error);
    hold(joiner, thread, raw);
    return 0;
}

int chain_joiner_add(ChainJoiner *joiner, const struct perf_event_header *raw, Error *error)
{
    PerfRecord record;

    int r = perf_metadata_decode(joiner->metadata, raw, &record, error);
    if (r >= 0)
        r = take(joiner, raw, &record, (size_t)r, error);
    if (r >= 0 && joiner->bytes > WAITING_BYTES_MAX)
        r = chain_joiner_flush(joiner, error);
    return r;
}

static int compare_keys(const void *left, const void *right)
{
    return COMPARE(((const MapEntry *)left)->key, ((const MapEntry *)right)->key);
}

int chain_joiner_flush(ChainJoiner *joiner, Error *error)
{
    _cleanup_vector_ VECTOR(MapEntry) threads = {};
    int r = 0;

    /* Sorted, so that one input always gives the same recording. */
    MAP_FOREACH(entry, &joiner->threads)
        VECTOR_PUSH(&threads, *entry);
    VECTOR_SORT(&threads, compare_keys);
    for (size_t i = 0; r == 0 && i < threads.n; i++)
        r = forget(joiner, map_pointer(threads.items[i].value), error);
    return r;
}

void chain_joiner_done(ChainJoiner *joiner)
{
    MAP_FOREACH(entry, &joiner->threads)
        thread_free(map_pointer(entry->value));
    map_free(&joiner->threads);
    vector_free(&joiner->chain);
}
