/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/counter-set.h"

#include <assert.h>
#include <math.h>

#include "common/base/clock.h"
#include "common/base/parse.h"

void counter_set_done(CounterSet *set)
{
    VECTOR_FOREACH(event, &set->events) {
        free(event->name);
        free(event->reason);
    }
    vector_free(&set->events);
    vector_free(&set->rows);
    vector_free(&set->counters);
    *set = (CounterSet){};
}

static CounterSet counter_set_for(const RecordingInfo *info)
{
    return (CounterSet){ .per_cpu = info->per_cpu, .has_idle_time = streq(info->method, "cpus") };
}

static CounterEvent *add_event(CounterSet *set, const EventRow *row)
{
    CounterEvent event = { .name = must_strdup(row->name), .kind = event_row_kind(row) };

    if (row->leader > set->events.n) {
        VECTOR_FOREACH(other, &set->events)
            event.group = MAX(event.group, other->group);
        event.group++;
    } else if (row->leader > 0) {
        event.group = set->events.items[row->leader - 1].group;
    }
    VECTOR_PUSH(&set->events, event);
    return &set->events.items[set->events.n - 1];
}

static void set_status(CounterEvent *event, const char *status)
{
    event->has_problem = !streq(status, COUNT_COUNTED);
    event->is_unsupported = streq(status, COUNT_NOT_SUPPORTED);
}

void counter_set_from_recording(const Recording *recording, CounterSet *ret)
{
    const RecordingInfo *info = &recording->info;
    CounterSet set = counter_set_for(info);

    VECTOR_FOREACH(event, &recording->events)
        add_event(&set, event);
    VECTOR_FOREACH(problem, &recording->problems) {
        assert(problem->event >= 1 && problem->event <= set.events.n);
        CounterEvent *event = &set.events.items[problem->event - 1];

        set_status(event, problem->status);
        free(event->reason);
        event->reason = must_strdup(problem->reason);
    }
    VECTOR_FOREACH(row, &recording->counts) {
        VECTOR_PUSH(&set.rows, *row);
        set.elapsed_usec = MAX(set.elapsed_usec, (uint64_t)MAX(row->time, 0));
    }

    set.cpu_nsec = info->totals.sampled_nsec;
    set.is_unread = set.rows.n == 0 && info->state != RECORDING_DONE;

    /* If the machine supports none of the events, there is no reading to take the times from. */
    if (set.rows.n == 0 && info->state == RECORDING_DONE) {
        set.elapsed_usec = info_length_usec(info);
        set.cpu_nsec = info->totals.cpu_nsec;
    }

    /* The recording began before its command did. */
    set.elapsed_usec = MIN(set.elapsed_usec, info->command_usec ?: UINT64_MAX);
    set.paused_usec = info->totals.paused_nsec / NSEC_PER_USEC;
    set.has_usage = info->totals.has_usage;
    set.usage = info->totals.usage;
    *ret = set;
}

int counter_set_from_reply(json_object *reply, const RecordingInfo *info, CounterSet *ret,
                           Error *error)
{
    _cleanup_(counter_set_done) CounterSet set = counter_set_for(info);
    json_object *events = json_get(reply, "events", json_type_array);
    json_object *readings = json_get(reply, "readings", json_type_array);

    set.elapsed_usec = json_get_integer(reply, "timeUsec");
    for (size_t i = 0; i < json_length(events); i++) {
        json_object *json = json_object_array_get_idx(events, i);
        EventRow row = { json_get_text(json, "name", ""), json_get_text(json, "unit", ""),
                         (uint32_t)json_get_integer(json, "leader") };

        set_status(add_event(&set, &row), json_get_text(json, "status", ""));
    }

    for (size_t i = 0; i < json_length(readings); i++) {
        json_object *json = json_object_array_get_idx(readings, i);
        uint64_t event = json_get_integer(json, "event"), cpu = json_get_integer(json, "cpu");

        if (event == 0 || event > set.events.n || cpu > CPU_NUMBER_MAX)
            return error_set(error, -EBADMSG, "profd's reading of the counters is malformed");
        VECTOR_PUSH(&set.rows,
                    { (uint32_t)event,
                      json_get(json, "cpu", json_type_int) ? (int32_t)cpu : ALL_CPUS, 0,
                      json_get_integer(json, "raw"), json_get_integer(json, "enabledNsec"),
                      json_get_integer(json, "runningNsec") });
    }
    *ret = TAKE_VALUE(set, (CounterSet){});
    return 0;
}

static uint64_t scale(uint64_t value, uint64_t enabled, uint64_t running)
{
    unsigned __int128 scaled = running == 0 || running >= enabled
                                   ? value
                                   : ((unsigned __int128)value * enabled + running / 2) / running;

    return (uint64_t)MIN(scaled, INT64_MAX);
}

/* Each CPU is scaled by itself. One on which the event never ran is taken to be like the others. */
static CounterValue compute_value(const CounterSet *set, uint32_t event, int32_t cpu,
                                  const CountRow *rows, size_t n)
{
    const CounterEvent *about = &set->events.items[event];
    CounterValue counter = { .event = event, .cpu = cpu, .status = COUNT_COUNTED };
    uint64_t enabled = 0, running = 0, estimated = 0;

    for (const CountRow *row = rows; n > 0 && row < rows + n; row++) {
        counter.raw += row->value;
        counter.value += scale(row->value, row->enabled, row->running);
        enabled += MAX(row->enabled, row->running);
        running += row->running;
        estimated += row->running > 0 ? MAX(row->enabled, row->running) : 0;
    }

    /* If the target never ran, zero is the truth. */
    if (n == 0 || about->has_problem || (running == 0 && enabled > 0))
        return (CounterValue){ .event = event,
                               .cpu = cpu,
                               .status = about->is_unsupported ? COUNT_NOT_SUPPORTED
                                                               : COUNT_NOT_COUNTED };

    counter.value = scale(counter.value, enabled, estimated);
    counter.running = enabled == 0 ? 1 : (double)running / (double)enabled;
    return counter;
}

static int compare_rows(const void *left, const void *right)
{
    const CountRow *a = left, *b = right;

    return COMPARE(a->event, b->event) ?: COMPARE(a->cpu, b->cpu);
}

static void subtract(CountRow *row, const CounterSet *earlier)
{
    const CountRow *before =
        earlier->rows.n == 0
            ? NULL
            : bsearch(row, earlier->rows.items, earlier->rows.n, sizeof *row, compare_rows);

    if (before) {
        row->value -= MIN(row->value, before->value);
        row->enabled -= MIN(row->enabled, before->enabled);
        row->running -= MIN(row->running, before->running);
    }
}

void counter_set_compute_values(CounterSet *set, const CounterSet *earlier)
{
    _cleanup_vector_ CountRows rows = {};
    size_t next = 0;

    set->counters.n = 0;
    VECTOR_SORT(&set->rows, compare_rows);
    for (uint32_t event = 0; event < set->events.n; event++) {
        for (rows.n = 0; next < set->rows.n && set->rows.items[next].event == event + 1; next++)
            VECTOR_PUSH(&rows, set->rows.items[next]);
        VECTOR_FOREACH(row, &rows) {
            if (earlier)
                subtract(row, earlier);
            if (set->per_cpu)
                VECTOR_PUSH(&set->counters, compute_value(set, event, row->cpu, row, 1));
        }
        if (!set->per_cpu || rows.n == 0)
            VECTOR_PUSH(&set->counters, compute_value(set, event, ALL_CPUS, rows.items, rows.n));
    }
}

/* Welford's running mean and variance. */
typedef struct Mean {
    double n, mean, squares;
} Mean;

static void mean_add(Mean *mean, double value)
{
    double step = value - mean->mean;

    mean->mean += step / ++mean->n;
    mean->squares += step * (value - mean->mean);
}

static double mean_spread(const Mean *mean)
{
    return mean->n < 2 || mean->mean == 0
               ? 0
               : sqrt(mean->squares / (mean->n - 1) / mean->n) / mean->mean;
}

static int compare_counters(const void *left, const void *right)
{
    const CounterValue *a = left, *b = right;

    return COMPARE(a->event, b->event) ?: COMPARE(a->cpu, b->cpu);
}

/* A run in which the event never got a counter lowers its running share, but not its value. */
static void average_counter(CounterValue *counter, const CounterSet *sets, size_t n)
{
    Mean value = {}, raw = {}, running = {};

    for (const CounterSet *set = sets; set < sets + n; set++) {
        const CounterValue *one =
            bsearch(counter, set->counters.items, set->counters.n, sizeof *one, compare_counters);

        mean_add(&raw, one ? (double)one->raw : 0);
        mean_add(&running, one ? one->running : 0);
        if (one && counter_value_is_counted(one))
            mean_add(&value, (double)one->value);
    }
    if (value.n > 0)
        *counter = (CounterValue){ counter->event,
                                   counter->cpu,
                                   COUNT_COUNTED,
                                   (uint64_t)round(raw.mean),
                                   (uint64_t)round(value.mean),
                                   running.mean,
                                   mean_spread(&value) };
}

/* The peak is the highest of any run. */
static void average_usage(CounterSet *last, const CounterSet *sets, size_t n)
{
    ResourceUsage sum = {};

    if (n == 0)
        return;

    for (const CounterSet *set = sets; set < sets + n; set++) {
        resource_usage_add(&sum, &set->usage);
        last->has_usage &= set->has_usage;
    }
    last->usage = (ResourceUsage){ sum.user_nsec / n,  sum.system_nsec / n,   sum.queued_nsec / n,
                                   sum.read_bytes / n, sum.written_bytes / n, sum.peak_rss_bytes };
}

void counter_set_average(CounterSet *sets, size_t n)
{
    CounterSet *last = &sets[n - 1];
    Mean elapsed = {}, cpu = {};

    if (n == 1)
        return;

    for (const CounterSet *set = sets; set < sets + n; set++) {
        mean_add(&elapsed, (double)set->elapsed_usec);
        mean_add(&cpu, (double)set->cpu_nsec);
    }
    VECTOR_FOREACH(counter, &last->counters)
        average_counter(counter, sets, n);
    average_usage(last, sets, n);
    last->elapsed_usec = (uint64_t)elapsed.mean;
    last->elapsed_spread = mean_spread(&elapsed);
    last->cpu_nsec = (uint64_t)cpu.mean;
}
