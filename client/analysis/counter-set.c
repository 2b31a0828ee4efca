#include "client/analysis/counter-set.h"

#include <assert.h>
#include <math.h>

#include "common/base/parse.h"

void sheet_done(Sheet *sheet)
{
    VECTOR_FOREACH(event, &sheet->events) {
        free(event->name);
        free(event->reason);
    }
    vector_free(&sheet->events);
    vector_free(&sheet->rows);
    vector_free(&sheet->figures);
    *sheet = (Sheet){};
}

static Sheet sheet_for(const RecordingInfo *info)
{
    return (Sheet){ .per_cpu = info->per_cpu, .has_idle_time = streq(info->method, "cpus") };
}

static SheetEvent *add_event(Sheet *sheet, const EventRow *row)
{
    SheetEvent event = { .name = must_strdup(row->name), .is_clock = streq(row->unit, "ns") };

    if (row->leader > sheet->events.n) {
        VECTOR_FOREACH(other, &sheet->events)
            event.group = MAX(event.group, other->group);
        event.group++;
    } else if (row->leader > 0) {
        event.group = sheet->events.items[row->leader - 1].group;
    }
    VECTOR_PUSH(&sheet->events, event);
    return &sheet->events.items[sheet->events.n - 1];
}

static void set_status(SheetEvent *event, const char *status)
{
    event->has_problem = !streq(status, COUNT_COUNTED);
    event->is_unsupported = streq(status, COUNT_NOT_SUPPORTED);
}

void sheet_from_recording(const RecordingReader *recording, Sheet *ret)
{
    const RecordingInfo *info = &recording->info;
    Sheet sheet = sheet_for(info);

    VECTOR_FOREACH(event, &recording->events)
        add_event(&sheet, event);
    VECTOR_FOREACH(problem, &recording->problems) {
        assert(problem->event >= 1 && problem->event <= sheet.events.n);
        SheetEvent *event = &sheet.events.items[problem->event - 1];

        set_status(event, problem->status);
        free(event->reason);
        event->reason = must_strdup(problem->reason);
    }
    VECTOR_FOREACH(row, &recording->counts) {
        VECTOR_PUSH(&sheet.rows, *row);
        sheet.elapsed_usec = MAX(sheet.elapsed_usec, (uint64_t)MAX(row->time, 0));
    }

    sheet.is_unread = recording->counts.n == 0 && info->state != RECORDING_DONE;

    /* The recording began before its command did. */
    sheet.elapsed_usec = MIN(sheet.elapsed_usec, info->command_usec ?: UINT64_MAX);
    sheet.cpu_nsec = info->totals.sampled_nsec;
    *ret = sheet;
}

int sheet_from_reply(json_object *reply, const RecordingInfo *info, Sheet *ret, Error *error)
{
    _cleanup_(sheet_done) Sheet sheet = sheet_for(info);
    json_object *events = json_get(reply, "events", json_type_array);
    json_object *readings = json_get(reply, "readings", json_type_array);

    sheet.elapsed_usec = json_get_integer(reply, "timeUsec");
    for (size_t i = 0; i < json_length(events); i++) {
        json_object *json = json_object_array_get_idx(events, i);
        EventRow row = { json_get_text(json, "name", ""), json_get_text(json, "unit", ""),
                         (uint32_t)json_get_integer(json, "leader") };

        set_status(add_event(&sheet, &row), json_get_text(json, "status", ""));
    }

    for (size_t i = 0; i < json_length(readings); i++) {
        json_object *json = json_object_array_get_idx(readings, i);
        uint64_t event = json_get_integer(json, "event"), cpu = json_get_integer(json, "cpu");

        if (event == 0 || event > sheet.events.n || cpu > CPU_NUMBER_MAX)
            return error_set(error, -EBADMSG, "profd's reading of the counters is malformed");
        VECTOR_PUSH(&sheet.rows,
                    { (uint32_t)event,
                      json_get(json, "cpu", json_type_int) ? (int32_t)cpu : ALL_CPUS, 0,
                      json_get_integer(json, "raw"), json_get_integer(json, "enabledNsec"),
                      json_get_integer(json, "runningNsec") });
    }
    *ret = TAKE_VALUE(sheet, (Sheet){});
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
static Figure make_figure(const Sheet *sheet, uint32_t event, int32_t cpu, const CountRow *rows,
                          size_t n)
{
    const SheetEvent *about = &sheet->events.items[event];
    Figure figure = { .event = event, .cpu = cpu, .status = COUNT_COUNTED };
    uint64_t enabled = 0, running = 0, estimated = 0;

    for (const CountRow *row = rows; n > 0 && row < rows + n; row++) {
        figure.raw += row->value;
        figure.value += scale(row->value, row->enabled, row->running);
        enabled += MAX(row->enabled, row->running);
        running += row->running;
        estimated += row->running > 0 ? MAX(row->enabled, row->running) : 0;
    }

    /* If the target never ran, zero is the truth. */
    if (n == 0 || about->has_problem || (running == 0 && enabled > 0))
        return (Figure){ .event = event,
                         .cpu = cpu,
                         .status =
                             about->is_unsupported ? COUNT_NOT_SUPPORTED : COUNT_NOT_COUNTED };

    figure.value = scale(figure.value, enabled, estimated);
    figure.running = enabled == 0 ? 1 : (double)running / (double)enabled;
    return figure;
}

static int compare_rows(const void *left, const void *right)
{
    const CountRow *a = left, *b = right;

    return COMPARE(a->event, b->event) ?: COMPARE(a->cpu, b->cpu);
}

static void subtract(CountRow *row, const Sheet *earlier)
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

void sheet_make_figures(Sheet *sheet, const Sheet *earlier)
{
    _cleanup_vector_ CountRows rows = {};
    size_t next = 0;

    sheet->figures.n = 0;
    VECTOR_SORT(&sheet->rows, compare_rows);
    for (uint32_t event = 0; event < sheet->events.n; event++) {
        for (rows.n = 0; next < sheet->rows.n && sheet->rows.items[next].event == event + 1; next++)
            VECTOR_PUSH(&rows, sheet->rows.items[next]);
        VECTOR_FOREACH(row, &rows) {
            if (earlier)
                subtract(row, earlier);
            if (sheet->per_cpu)
                VECTOR_PUSH(&sheet->figures, make_figure(sheet, event, row->cpu, row, 1));
        }
        if (!sheet->per_cpu || rows.n == 0)
            VECTOR_PUSH(&sheet->figures, make_figure(sheet, event, ALL_CPUS, rows.items, rows.n));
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

static int compare_figures(const void *left, const void *right)
{
    const Figure *a = left, *b = right;

    return COMPARE(a->event, b->event) ?: COMPARE(a->cpu, b->cpu);
}

/* A run in which the event had no turn lowers its share of the time, and not its value. */
static void average_figure(Figure *figure, const Sheet *sheets, size_t n)
{
    Mean value = {}, raw = {}, running = {};

    for (const Sheet *sheet = sheets; sheet < sheets + n; sheet++) {
        const Figure *one =
            bsearch(figure, sheet->figures.items, sheet->figures.n, sizeof *one, compare_figures);

        mean_add(&raw, one ? (double)one->raw : 0);
        mean_add(&running, one ? one->running : 0);
        if (one && figure_is_counted(one))
            mean_add(&value, (double)one->value);
    }
    if (value.n > 0)
        *figure = (Figure){ figure->event,
                            figure->cpu,
                            COUNT_COUNTED,
                            (uint64_t)round(raw.mean),
                            (uint64_t)round(value.mean),
                            running.mean,
                            mean_spread(&value) };
}

void sheet_average(Sheet *sheets, size_t n)
{
    Sheet *last = &sheets[n - 1];
    Mean elapsed = {}, cpu = {};

    if (n == 1)
        return;

    for (const Sheet *sheet = sheets; sheet < sheets + n; sheet++) {
        mean_add(&elapsed, (double)sheet->elapsed_usec);
        mean_add(&cpu, (double)sheet->cpu_nsec);
    }
    VECTOR_FOREACH(figure, &last->figures)
        average_figure(figure, sheets, n);
    last->elapsed_usec = (uint64_t)elapsed.mean;
    last->elapsed_spread = mean_spread(&elapsed);
    last->cpu_nsec = (uint64_t)cpu.mean;
}
