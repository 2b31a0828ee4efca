/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/counting.h"

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/stream/records.h"

/* A counter and its clock are switched and read one after the other, so they differ a little. */
#define CLOCK_SKEW_PARTS 1000

/* The sums over all tasks, on one CPU or on any. */
typedef struct CpuCounts {
    uint64_t has_event; /* a set of events */
    Reading events[LIMIT_EVENTS], clock;
} CpuCounts;

typedef VECTOR(CpuCounts *) CountsByCpu; /* ALL_CPUS comes first */

static void counts_by_cpu_done(CountsByCpu *table)
{
    VECTOR_FOREACH(counts, table)
        free(*counts);
    vector_free(table);
}

static void gather(const Events *events, CountsByCpu *table)
{
    VECTOR_FOREACH(event, &events->open) {
        if (event->role != ROLE_PLANNED && event->role != ROLE_CLOCK)
            continue;

        VECTOR_EXTEND(table, (size_t)event->cpu + 2);
        CpuCounts **counts = &table->items[event->cpu + 1];
        *counts = *counts ?: NEW(CpuCounts);

        Reading *sum =
            event->role == ROLE_CLOCK ? &(*counts)->clock : &(*counts)->events[event->index];
        sum->value += event->last.value;
        sum->enabled += event->last.enabled;
        sum->running += event->last.running;
        if (event->role == ROLE_PLANNED)
            (*counts)->has_event |= EVENT_BIT(event->index);
    }
}

/* For how long the event should have counted. The kernel's time_enabled will not do for a task's
 * event on one CPU, where it has the time on all others too, nor for a pinned one, whose time stops
 * when it finds no counter. */
static uint64_t time_wanted(const Events *events, const CpuCounts *counts, size_t index, int cpu)
{
    const Reading *reading = &counts->events[index];
    uint64_t clock = counts->clock.running, group = plan_group_of(events->plan, index);

    if (!plan_needs_counters(events->plan, group))
        return reading->running;
    if ((cpu == ALL_CPUS || events->plan->is_system_wide) && !plan_is_pinned(events->plan, group))
        return reading->enabled;
    return reading->running >= clock - clock / CLOCK_SKEW_PARTS ? reading->running : clock;
}

static void add_problem(const Plan *plan, size_t index, const char *reason, Reading total,
                        Buffer *out)
{
    const PlannedEvent *event = &plan->events[index];
    StreamRecord record = { .type = STREAM_PROBLEM };

    if (event->status == EVENT_USABLE && (total.running > 0 || total.enabled == 0))
        return;

    record.problem.event = (uint32_t)index + 1;
    record.problem.is_unsupported = event->status == EVENT_UNSUPPORTED;
    stream_record_append_text(
        out, &record,
        reason
            ?: event->leader
               ? "its group never had enough counters at once: the run ended before its turn, or "
                 "pinned events or other profilers held them; split the group, or run for longer"
               : "it never had a counter: the run ended before its turn, or pinned events or other "
                 "profilers held them all; count fewer events, or run for longer");
}

static void add_cpu(const Events *events, const CpuCounts *counts, int cpu, SamplerMessage *message)
{
    for (uint32_t i = 0; i < events->plan->n_events; i++)
        if (counts->has_event & EVENT_BIT(i))
            message->counts[message->n_counts++] =
                (CountRow){ .event = i + 1,
                            .cpu = cpu,
                            .value = counts->events[i].value,
                            .enabled = time_wanted(events, counts, i, cpu),
                            .running = counts->events[i].running };
}

/* Appends to OUT, adds to TOTALS, and tells profd. */
static void publish(const Events *events, const CountsByCpu *table, uint64_t now,
                    uint64_t start_nsec, Reading *totals, Buffer *out)
{
    bool has_interval = events->job->sampler.interval_usec > 0;

    for (size_t slot = 0; slot < table->n; slot++) {
        SamplerMessage message = { .type = SAMPLER_COUNTS, .is_last = slot + 1 == table->n };

        if (!table->items[slot])
            continue;

        add_cpu(events, table->items[slot], (int)slot - 1, &message);
        for (CountRow *row = message.counts; row < message.counts + message.n_counts; row++) {
            StreamRecord record = { .type = STREAM_COUNT, .time = now };

            row->time = (int64_t)((now - start_nsec) / NSEC_PER_USEC);
            record.count.row = *row;
            record.count.slot = has_interval ? 0 : (uint32_t)slot * LIMIT_EVENTS + row->event;
            stream_record_append(out, &record);
            totals[row->event - 1].enabled += row->enabled;
            totals[row->event - 1].running += row->running;
        }
        message_send_blocking(FD_CONTROL, &message, sizeof message, -1);
    }
}

int counting_report(Events *events, Usage *usage, uint64_t start_nsec,
                    const EventProblems *problems, bool is_whole)
{
    _cleanup_(counts_by_cpu_done) CountsByCpu table = {};
    _cleanup_vector_ Buffer out = {};
    StreamRecord record = { .type = STREAM_PROGRESS, .time = monotonic_nsec() };
    Reading totals[LIMIT_EVENTS] = {};

    events_read(events);
    usage_update(usage, events_time(events));
    gather(events, &table);
    publish(events, &table, record.time, start_nsec, totals, &out);

    for (size_t i = 0; problems && i < events->plan->n_events; i++)
        add_problem(events->plan, i, problems->reasons[i], totals[i], &out);

    record.progress.cpu_nsec = record.progress.sampled_nsec = usage->total.busy_nsec;
    record.progress.idle_nsec = usage->total.idle_nsec;
    record.progress.is_final = is_whole;
    stream_record_append(&out, &record);
    return write_all(FD_STREAM, out.items, out.n);
}
