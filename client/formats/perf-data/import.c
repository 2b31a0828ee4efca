/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/perf-data/import.h"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <xxhash.h>

#include "client/formats/perf-data/chains.h"
#include "client/formats/perf-data/events.h"
#include "client/formats/perf-data/kernel.h"
#include "client/formats/perf-data/locate.h"
#include "client/formats/perf-data/records.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/events/generic.h"
#include "common/ingest/builder.h"
#include "common/ingest/jit-file.h"
#include "common/stream/sanitizer.h"

/* A full ring is reported twice: by the kernel when there is room again, in records of all kinds,
 * and since Linux 6.0 by perf when it ends, for each event. Either report can lack some. */
typedef struct Losses {
    uint64_t from_rings;
    uint64_t final_samples, final_sideband;
    uint64_t from_hardware; /* precise samples that never reached a ring */
} Losses;

typedef struct Import {
    const ImportSpec *spec;
    RecordingInfo *info;
    PerfMetadata metadata;
    PerfSurvey survey;
    PerfRecords records;
    ChainJoiner joiner;
    PerfKernel kernel;
    Locator locator;
    Sanitizer sanitizer;
    RecordingWriter *writer;
    Builder *builder;
    JoinedEvents events;
    uint32_t n_events; /* that the builder has been told of */
    Map readings;      /* the last of each counter in a sampled group */
    Losses losses;
    uint64_t time; /* of the last record that had one, since the first */
    bool has_named_idle, has_filtered_branches, has_kernel_samples;
} Import;

static void import_done(Import *import)
{
    builder_freep(&import->builder);
    writer_freep(&import->writer);
    sanitizer_done(&import->sanitizer);
    locator_done(&import->locator);
    perf_kernel_done(&import->kernel);
    perf_records_done(&import->records);
    perf_metadata_done(&import->metadata);
    chain_joiner_done(&import->joiner);
    joined_events_done(&import->events);
    map_free(&import->readings);
    perf_survey_done(&import->survey);
}

/* Anyone can write to /tmp. As in perf, root trusts every user's file. */
static int open_jit_file(uint32_t pid, uint32_t uid, const char *dump_path)
{
    _cleanup_free_ char *path = jit_file_path(pid, dump_path);
    _cleanup_close_ int fd = open_regular_file(path);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return -ENOENT;
    return status.st_uid == geteuid() || status.st_uid == 0 || geteuid() == 0 ? TAKE_FD(fd)
                                                                              : -EPERM;
}

/* On another host, a file with the pid of a sampled process is some other process's. */
static void use_jit_files(Import *import)
{
    const PerfEvent *event = import->metadata.events.items;
    bool is_monotonic = event && event->attr.use_clockid && event->attr.clockid == CLOCK_MONOTONIC;
    struct utsname own;

    if (uname(&own) == 0 && (!*import->info->host || streq(import->info->host, own.nodename)))
        builder_use_jit_files(import->builder, open_jit_file,
                              is_monotonic ? import->survey.first_time : 0, false);
}

/* A perf.data does not say when it began, but its last change is its end. */
static void set_times(const Import *import, RecordingInfo *info)
{
    uint64_t length_usec = (import->survey.last_time - import->survey.first_time) / NSEC_PER_USEC;

    info->ended_usec = (uint64_t)import->locator.input->written.tv_sec * USEC_PER_SEC;
    info->started_usec = info->ended_usec - MIN(info->ended_usec, length_usec);
}

/* From a pipe, the architecture is known only once the first record is. */
static int begin(Import *import, Error *error)
{
    const char *name = import->info->architecture;
    const Architecture *architecture = !*name                   ? ARCHITECTURE_NATIVE
                                       : streq(name, "x86_64")  ? &architecture_x86_64
                                       : streq(name, "aarch64") ? &architecture_aarch64
                                                                : NULL;
    if (!architecture)
        return error_set(error, -EOPNOTSUPP, "it is of %s, and not of x86_64 or aarch64", name);

    import->sanitizer.architecture = architecture;
    import->sanitizer.names_kernel_branches = true;
    import->builder = builder_new(import->writer, import->info, architecture, 0);
    set_times(import, import->info);
    use_jit_files(import);
    return 0;
}

static const char *call_graph_of(const PerfEvent *event)
{
    if (event->attr.sample_stack_user > 0)
        return "dwarf";
    if (perf_event_has_call_stacks(event))
        return "lbr";
    return event->attr.sample_type & PERF_SAMPLE_CALLCHAIN ? "fp" : "none";
}

static void describe_settings(RecordingInfo *info, const PerfEvent *event, RateRow rate)
{
    info->frequency = rate.frequency;
    info->period = rate.period;
    info->stack_bytes = rate.stack_bytes;
    snprintf(info->call_graph, sizeof info->call_graph, "%s", call_graph_of(event));
}

static void describe_event(Import *import, JoinedEvent *event)
{
    const PerfEvent *part = &import->metadata.events.items[event->first_part];
    const struct perf_event_attr *attr = &part->attr;
    RecordingInfo *info = import->info;
    RateRow rate = { .frequency = attr->freq ? attr->sample_freq : 0,
                     .period = attr->freq ? 0 : attr->sample_period,
                     .stack_bytes = attr->sample_stack_user };
    size_t used = strlen(info->event);

    builder_add_event(
        import->builder,
        &(EventRow){ .name = event->name,
                     .unit = event_unit_name(event_kind_of_code(attr->type, attr->config)) },
        rate);
    snprintf(info->event + used, sizeof info->event - used, "%s%s", used ? "," : "", event->name);
    if (import->n_events == 0)
        describe_settings(info, part, rate);
    event->number = ++import->n_events;
}

/* Reports show the first event by default, so that is one with samples. */
static void describe_new_events(Import *import)
{
    const IdVector *sampled = &import->survey.sampled;
    JoinedEvents *joined = &import->events;

    joined_events_update(joined, &import->metadata);
    for (size_t i = 0; import->n_events == 0 && i < MIN(sampled->n, joined->ids.n); i++)
        if (sampled->items[i] && joined_event_of(joined, i))
            describe_event(import, joined_event_of(joined, i));
    VECTOR_FOREACH(event, &joined->events)
        if (event->number == 0)
            describe_event(import, event);
}

/* The kernel's mappings precede the first sample. */
static int name_kernel(Import *import, Error *error)
{
    FileIdentity identity = import->kernel.identity.build_id_size > 0
                                ? import->kernel.identity
                                : perf_metadata_build_id(&import->metadata, PERF_KERNEL_NAME);
    _cleanup_free_ char *cached = perf_cache_path(&identity, "kallsyms");
    int r = 0;

    if (import->spec->kallsyms)
        r = perf_kernel_read_names(&import->kernel, import->spec->kallsyms, error);
    else if (cached)
        perf_kernel_read_names(&import->kernel, cached, error);

    /* perf need not fill its cache when the build-ids are in the mappings. */
    if (r == 0 && !import->kernel.has_names)
        perf_kernel_read_own_names(&import->kernel, &identity,
                                   import->locator.input->written.tv_sec);

    KernelSymbols symbols = perf_kernel_symbols(&import->kernel);
    sanitizer_set_symbols(&import->sanitizer, &symbols);
    import->info->kernel_symbols = import->kernel.has_names;
    return r;
}

/* PART is an index in the metadata's events. */
static void add_sample(Import *import, const PerfRecord *record, size_t part)
{
    const JoinedEvent *event = joined_event_of(&import->events, part);

    if (event) {
        import->sanitizer.event = event->number - 1;
        sanitizer_add_sample(&import->sanitizer, record, VISIBLE_ALL);
    }
}

/* With :S, a sample stands for what each counter of the group has counted since the last one. */
static void add_group_samples(Import *import, PerfRecord record, bool is_per_thread)
{
    for (size_t i = 0; i < record.sample.n_readings; i++) {
        PerfReading reading = perf_sample_reading(&record.sample, i);
        uint64_t counter[] = { reading.id, is_per_thread ? record.tid : 0 };
        uint64_t key = XXH3_64bits(counter, sizeof counter), last = map_get(&import->readings, key);
        int part = perf_metadata_find_event(&import->metadata, reading.id);

        if (part < 0 || reading.value == last || reading.value == 0)
            continue;

        /* A lower value is of a new thread with an earlier one's tid. */
        record.sample.period = reading.value > last ? reading.value - last : reading.value;
        map_put(&import->readings, key, reading.value);
        add_sample(import, &record, (size_t)part);
    }
}

/* The sanitizer marks a chain as cut if it is longer than this. */
static size_t chain_limit_of(const PerfEvent *event, ChainState state)
{
    if (state == CHAIN_AS_SAMPLED)
        return event->attr.sample_max_stack ?: PERF_MAX_STACK_DEPTH;
    return state == CHAIN_JOINED ? SIZE_MAX : 0;
}

static void sanitize_sample(Import *import, PerfRecord *record, size_t part, ChainState state)
{
    const PerfEvent *event = &import->metadata.events.items[part];
    const struct perf_event_attr *attr = &event->attr;
    Sanitizer *sanitizer = &import->sanitizer;

    if (record->pid == 0 && !TAKE_VALUE(import->has_named_idle, true))
        sanitizer_add_name(sanitizer, STREAM_RENAME, &(PerfRecord){ .text = "swapper" });
    if (!(attr->sample_type & PERF_SAMPLE_STACK_USER))
        record->sample.n_registers = 0;

    import->has_kernel_samples |= is_kernel_address(record->sample.ip);
    sanitizer->wants_stacks = !streq(call_graph_of(event), "none");
    sanitizer->chain_limit = chain_limit_of(event, state);
    if (record->sample.n_readings > 0)
        add_group_samples(import, *record, attr->inherit);
    else
        add_sample(import, record, part);

    /* Between some kinds of branches alone, code did not run straight through. */
    if (record->sample.has_branches && attr->branch_sample_type & PERF_SAMPLE_BRANCH_ANY)
        sanitizer_add_branch_stack(sanitizer, record, record->sample.period);
    else if (record->sample.has_branches && !perf_event_has_call_stacks(event))
        import->has_filtered_branches = true;
}

static int take_sample(Import *import, PerfRecord *record, size_t part, ChainState state,
                       Error *error)
{
    int r = import->events.ids.n == 0 ? name_kernel(import, error) : 0;
    if (r < 0)
        return r;

    if (import->events.ids.n < import->metadata.events.n)
        describe_new_events(import);
    if (record->sample.n_readings > 0 || joined_event_of(&import->events, part))
        sanitize_sample(import, record, part, state);
    return 0;
}

/* perf's own PERF_RECORD_LOST_SAMPLES has neither a time nor a task. */
static bool is_final_count(const PerfRecord *record, const PerfLayout *layout)
{
    if (layout->lacks_trailer || !(layout->sample_type & (PERF_SAMPLE_TIME | PERF_SAMPLE_TID)))
        return layout->read_format & PERF_FORMAT_LOST;
    return record->time == 0 && record->tid == 0;
}

static void count_loss(Losses *losses, const PerfRecord *record, const PerfEvent *event)
{
    if (record->type == PERF_RECORD_LOST)
        losses->from_rings += record->lost;
    else if (record->misc & MISC_SAMPLES_FILTERED)
        return;
    else if (!is_final_count(record, &event->layout))
        losses->from_hardware += record->lost;
    else if (perf_event_is_dummy(event))
        losses->final_sideband += record->lost;
    else
        losses->final_samples += record->lost;
}

static void store_losses(const Losses *losses, RecordingTotals *totals)
{
    uint64_t ring_samples = losses->from_rings - MIN(losses->from_rings, losses->final_sideband);

    totals->lost_ring_full = MAX(ring_samples, losses->final_samples) + losses->from_hardware;
    totals->lost_sideband = losses->final_sideband;
}

static void take_sideband(Import *import, const PerfRecord *record)
{
    bool is_mmap = record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2;
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;

    /* perf makes one up for each process that was already running. */
    bool is_made_up_fork = record->type == PERF_RECORD_FORK && record->pid == record->tid &&
                           record->misc & PERF_RECORD_MISC_FORK_EXEC;

    if (record->type == PERF_RECORD_THROTTLE)
        import->info->totals.throttles++;
    else if (is_mmap && mode == PERF_RECORD_MISC_KERNEL && import->events.ids.n == 0)
        perf_kernel_add_mmap(&import->kernel, record);
    else if (is_mmap ? !(record->misc & PERF_RECORD_MISC_MMAP_DATA) : !is_made_up_fork)
        sanitizer_add_sideband(&import->sanitizer, record);
}

static int build(Import *import, Error *error)
{
    Buffer *clean = &import->sanitizer.out;
    StreamView view;

    for (size_t used = 0; used < clean->n; used += view.record.size) {
        if (stream_record_parse(clean->items + used, clean->n - used, &view) <= 0)
            return error_set(error, -E2BIG, "the name of a kernel function is too long");
        builder_add(import->builder, &view,
                    view.path ? locator_find(&import->locator, view.path, &view.record.mmap)
                              : NULL);
    }
    clean->n = 0;
    return 0;
}

static int take(PerfRecord *record, size_t part, ChainState state, void *userdata, Error *error)
{
    Import *import = userdata;

    int r = import->builder ? 0 : begin(import, error);
    if (r < 0)
        return r;

    if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES) {
        count_loss(&import->losses, record, &import->metadata.events.items[part]);
        return 0;
    }

    if (record->time > 0)
        import->time = record->time - MIN(record->time, import->survey.first_time);
    record->time = import->time;

    if (record->type == PERF_RECORD_SAMPLE)
        r = take_sample(import, record, part, state, error);
    else
        take_sideband(import, record);
    return r ?: build(import, error);
}

static int finish(Import *import, Error *error)
{
    RecordingInfo *info = import->info;

    if (info->totals.samples == 0)
        return error_set(error, -ENOMSG, "it has no samples");
    if (import->has_filtered_branches)
        log_warning("branch stacks from -j without 'any' were left out");
    if (import->has_kernel_samples && !info->kernel_symbols && !import->spec->ignores_kernel)
        log_info("kernel functions have no names; --kallsyms gives them");

    info->state = import->metadata.is_unfinished ? RECORDING_INTERRUPTED : RECORDING_DONE;
    info->owner = getuid();
    info_derive_uuid(info, import->locator.input->data, import->locator.input->size);
    store_losses(&import->losses, &info->totals);
    snprintf(info->scope, sizeof info->scope, "imported");
    snprintf(info->branches, sizeof info->branches,
             info->totals.branch_stacks ? "hardware" : "none");

    int r = builder_finish(import->builder);
    return r < 0 ? error_set(error, r, "cannot write the recording: %m") : 0;
}

int perf_import(const PerfInput *input, const ImportSpec *spec, const char *output,
                RecordingInfo *info, Error *error)
{
    _cleanup_(import_done) Import import = { spec, info, .metadata.info = info };
    const struct perf_event_header *raw;

    int r = perf_survey(input->data, input->size, &import.survey, error);
    if (r < 0)
        return r;

    import.records.metadata = &import.metadata;
    import.joiner =
        (ChainJoiner){ .metadata = &import.metadata, .handle = take, .userdata = &import };
    import.locator =
        (Locator){ .metadata = &import.metadata, .input = input, .survey = &import.survey };

    r = perf_read_header(&import.metadata, input->data, input->size, &import.records.data, error);
    VECTOR_FOREACH(path, &spec->binaries)
        r = r ?: locator_add_file(&import.locator, *path, error);
    if (r < 0)
        return r;

    r = writer_create(output, false, &import.writer);
    if (r < 0)
        return error_set(error, r, "cannot write the recording: %m");

    while ((r = perf_records_next(&import.records, &raw, error)) > 0)
        if ((r = chain_joiner_add(&import.joiner, raw, error)) < 0)
            return r;
    return r ?: chain_joiner_flush(&import.joiner, error) ?: finish(&import, error);
}

int perf_import_file(const char *path, const ImportSpec *spec, const char *output,
                     RecordingInfo *info, Error *error)
{
    _cleanup_(perf_input_done) PerfInput input = {};

    int r = perf_input_open(&input, path, error) ?: perf_import(&input, spec, output, info, error);
    return r < 0 ? error_set(error, r == -EINVAL ? -EIO : r, "cannot import %s: %s", path,
                             error->message)
                 : 0;
}
