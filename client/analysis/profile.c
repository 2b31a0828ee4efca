/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/profile.h"

#include <strings.h>

#include "client/util/quality.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/parse.h"
#include "common/events/generic.h"
#include "common/events/syntax.h"

void profile_init(Profile *profile, Selection *selection, Diagnostics *diagnostics)
{
    *profile = (Profile){ .selection = selection,
                          .diagnostics = diagnostics,
                          .detail = DETAIL_ALL,
                          .names.debug_search = selection->debug_search,
                          .names.shows_full_names = selection->shows_full_names,
                          .shows_inlined = selection->shows_inlined,
                          .frames = selection->frames };
}

void profile_done(Profile *profile)
{
    info_done(&profile->info);
    vector_free(&profile->ids);
    recording_stream_freep(&profile->stream);
    segment_free(&profile->segment);
    interner_free(&profile->uuids);
    interner_free(&profile->events);
    free(profile->passes_thread);
    vector_free(&profile->function_matches);
    names_done(&profile->names);
    vector_free(&profile->object_of_binary);
    vector_free(&profile->place_of_frame);
    vector_free(&profile->function_of_symbol);
}

static RecordingRef *current_ref(const Profile *profile)
{
    return &profile->selection->recordings.items[profile->next_recording - 1];
}

/* "cycles" also stands for "cycles:ppp", and so does "cpu-cycles". */
static uint32_t find_event(const Recording *recording, const char *name)
{
    uint32_t found = 0, equivalent = 0;
    GenericEvent generic;

    for (uint32_t id = (uint32_t)recording->events.n; id > 0; id--) {
        const char *full = recording->events.items[id - 1].name;

        if (strcasecmp(full, name) == 0)
            return id;
        if (strncasecmp(full, name, strlen(name)) == 0 && strchr(":/", full[strlen(name)]))
            found = id;
        if (event_lists_match(full, name))
            equivalent = id;
    }
    found = equivalent ?: found;
    if (!found && generic_event_find(name, &generic) && strcasecmp(generic.name, name) != 0)
        return find_event(recording, generic.name);
    return found;
}

static uint32_t find_off_cpu_event(const Recording *recording)
{
    for (uint32_t id = 1; id <= recording->events.n; id++)
        if (event_row_kind(&recording->events.items[id - 1]) == EVENT_KIND_OFF_CPU)
            return id;
    return 0;
}

static const EventTraits *traits_of_event(const Recording *recording, uint32_t id)
{
    return event_traits(event_row_kind(&recording->events.items[id - 1]));
}

/* Returns the names of the events to read, or NULL for the recording's own choice. */
static const char *wanted_events(const Profile *profile)
{
    const char *named = profile->selection->event;

    if (profile->needs_cpu_time)
        return named && !event_traits(event_kind_named(named))->is_traced ? named : NULL;
    return named ?: profile->default_events;
}

static uint32_t find_default_event(const Profile *profile)
{
    const Recording *recording = profile->recording;

    for (uint32_t id = 1; id <= recording->events.n; id++)
        if (profile->reads_wall_time && !profile->needs_cpu_time &&
            traits_of_event(recording, id)->is_default)
            return id;
    return 1;
}

static int find_events(const Profile *profile, IdVector *ids, Error *error)
{
    const Recording *recording = profile->recording;

    for (const char *at = wanted_events(profile);; at++) {
        at = skip_spaces(at);
        _cleanup_free_ char *name = MUST(strndup(at, event_text_length(at)));
        uint32_t id = find_event(recording, name);

        if (!id && (strcasecmp(name, EVENT_WALL_TIME) == 0 || strcasecmp(name, EVENT_OFF_CPU) == 0))
            return error_set(error, -ENOENT, "%s",
                             find_off_cpu_event(recording)
                                 ? "wall time goes with no other event, and not in this format"
                                 : "it has no time off the CPU; record with --off-cpu");
        if (!id && event_traits(event_kind_named(name))->option)
            return error_set(error, -ENOENT, "it has no %s; record with %s, which needs BPF", name,
                             event_traits(event_kind_named(name))->option);
        if (!id)
            return error_set(error, -ENOENT, "it samples %s, and not %s", recording->info.event,
                             *name ? name : at);
        VECTOR_PUSH(ids, id);
        at += strlen(name);
        if (!*at)
            return 0;
    }
}

static int choose_events(Profile *profile, IdVector *ids, Error *error)
{
    const Recording *recording = profile->recording;
    const char *wanted = wanted_events(profile);
    bool wants_all = wanted ? strcasecmp(wanted, "all") == 0 : profile->wants_all_events;
    uint32_t first = find_default_event(profile);
    size_t n_listed = 0;

    int r = wanted && !wants_all ? find_events(profile, ids, error) : 0;
    for (uint32_t id = 1; id <= recording->events.n; id++) {
        bool is_listed =
            !traits_of_event(recording, id)->is_on_request || profile->lists_every_event;

        n_listed += is_listed;
        if (wants_all ? is_listed : !wanted && id == first)
            VECTOR_PUSH(ids, id);
    }

    if (r == 0 && wanted && ids->n > 1 && !profile->takes_several_events)
        return error_set(error, -ENOENT, "only a report shows several events; pick one of %s",
                         recording->info.event);
    if (!wanted && ids->n < n_listed && !profile->lists_every_event &&
        !TAKE_VALUE(profile->has_told_of_events, true) &&
        !(profile->needs_cpu_time && traits_of_event(recording, 2)->is_traced))
        diagnose_info(profile->diagnostics, "this is %s of %s; --event picks another%s",
                      first == 1 ? "the first event" : recording->events.items[first - 1].name,
                      recording->info.event,
                      profile->takes_several_events ? ", and '--event all' shows them side by side"
                                                    : "");
    return r;
}

static void number_as_wall_time(Profile *profile, uint32_t off_cpu)
{
    RecordingInfo *info = &profile->recording->info;

    profile->number_of_event[1] = intern(&profile->events, 1, EVENT_WALL_TIME);
    profile->number_of_event[off_cpu] = profile->number_of_event[1];
    profile->kind = EVENT_KIND_WALL_TIME;
    snprintf(info->event, sizeof info->event, EVENT_WALL_TIME);
}

/* Numbers the events that will be read, and leaves only their names in the recording's metadata. */
static int number_events(Profile *profile)
{
    Recording *recording = profile->recording;
    RecordingInfo *info = &recording->info;
    _cleanup_vector_ IdVector ids = {};
    size_t used = 0;
    const char *wanted = wanted_events(profile);
    uint32_t off_cpu = find_off_cpu_event(recording);
    bool wants_own_choice = !profile->wants_all_events && find_default_event(profile) == 1;

    interner_free(&profile->events);
    memset(profile->number_of_event, 0, sizeof profile->number_of_event);
    if (off_cpu && profile->reads_wall_time &&
        (wanted ? strcasecmp(wanted, EVENT_WALL_TIME) == 0 : wants_own_choice)) {
        number_as_wall_time(profile, off_cpu);
        return 0;
    }

    int r = choose_events(profile, &ids, &profile->error);
    if (r < 0)
        return recording_ref_prefix_error(current_ref(profile), r, &profile->error);

    profile->kind = ids.n > 0 ? event_row_kind(&recording->events.items[ids.items[0] - 1])
                              : EVENT_KIND_OCCURRENCES;
    VECTOR_FOREACH(id, &ids) {
        const char *name = recording->events.items[*id - 1].name;

        if (profile->number_of_event[*id])
            continue;
        profile->number_of_event[*id] = intern(&profile->events, *id, name);
        if (used < sizeof info->event)
            used += snprintf(info->event + used, sizeof info->event - used, "%s%s", used ? "," : "",
                             name);
    }
    return 0;
}

static void prepare_filter(Profile *profile)
{
    const Recording *recording = profile->recording;
    const SampleFilter *filter = &profile->selection->filter;
    bool has_origins = recording->processes.n == 0;

    free(profile->passes_thread);
    profile->passes_thread = filter_pass_threads(filter, recording);
    profile->window = filter_window(filter, recording);

    VECTOR_FOREACH(process, &recording->processes)
        has_origins |= process->has_uid || process->cgroup || process_is_idle(process);
    if (!has_origins && (profile->needs_origins || filter_needs_origins(filter)) &&
        !TAKE_VALUE(profile->has_told_of_origins, true))
        diagnose_warning(
            profile->diagnostics,
            "%s%s does not say whose its samples are; only recordings of --all, --cpu, "
            "--cgroup and --unit do",
            current_ref(profile)->source->is_file ? "" : "recording ", current_ref(profile)->name);
}

static int add_info(Profile *profile, const RecordingInfo *info)
{
    if (profile->ids.n == 0) {
        info_copy(&profile->info, info);
        profile->n_events = interner_count(&profile->events);
    } else if ((!event_lists_match(profile->info.event, info->event) ||
                interner_count(&profile->events) != profile->n_events) &&
               !(profile->wants_branch_stacks && profile->info.totals.branch_stacks > 0 &&
                 info->totals.branch_stacks > 0)) {
        error_format(&profile->error,
                     "it samples %s, and cannot be merged with one of %s; select them apart, or "
                     "pick an event with --event if they share one",
                     info->event, profile->info.event);
        return recording_ref_prefix_error(current_ref(profile), -EMEDIUMTYPE, &profile->error);
    } else {
        info_merge(&profile->info, info);
    }
    VECTOR_PUSH(&profile->ids, info->id);
    profile->n_recordings += profile->recording->n_summed ?: 1;
    return 0;
}

static bool is_new(Profile *profile, const RecordingInfo *info)
{
    uint32_t known = interner_count(&profile->uuids);

    for (size_t i = 0; i < info_count_parts(info); i++)
        intern(&profile->uuids, 0, info_part(info, i));

    size_t added = interner_count(&profile->uuids) - known;
    if (added > 0 && added < info_count_parts(info)) {
        error_format(&profile->error, "it is a merge, and a part of it would be counted twice");
        profile->failure =
            recording_ref_prefix_error(current_ref(profile), -EEXIST, &profile->error);
    }
    return added == info_count_parts(info);
}

/* Returns whether the recording could be opened. One that could not may have set `failure`. */
static bool open_recording(Profile *profile, RecordingRef *ref)
{
    Detail detail = profile->detail | filter_detail(&profile->selection->filter) |
                    (profile->shows_inlined ? DETAIL_OFFSETS : 0);

    if ((profile->frames == FRAMES_SCRIPT || profile->selection->folds_kernel) &&
        (detail & DETAIL_STACK))
        detail |= DETAIL_CALLERS;
    if (profile->frames == FRAMES_NATIVE)
        detail |= DETAIL_NATIVE_LEAF;
    if (ref->is_deleted)
        return false;

    recording_stream_freep(&profile->stream);
    profile->stream = NULL;
    profile->recording = NULL;

    int r = recording_ref_open(ref, detail, &profile->stream, &profile->error);
    if (r == 0)
        profile->recording = profile->stream->recording;
    else if (r != -ENOENT || !selection_skip_missing(profile->selection, ref))
        profile->failure = r;
    return r == 0;
}

static void end_reading(Profile *profile)
{
    names_qualify(&profile->names);
    if (profile->failure < 0 || profile->ids.n > 0)
        return;

    if (profile->counting) {
        error_format(&profile->error, "it has counts and no samples; 'profctl show' prints them");
        profile->failure = recording_ref_prefix_error(profile->counting, -ENODATA, &profile->error);
    } else if (profile->selection->n_deleted > 0) {
        profile->failure =
            error_set(&profile->error, -ENOENT, "every recording that matched has been deleted");
    }
}

bool profile_next_recording(Profile *profile)
{
    Selection *selection = profile->selection;

    while (profile->failure == 0 && profile->next_recording++ < selection->recordings.n) {
        if (!open_recording(profile, current_ref(profile)))
            continue;

        if (profile->recording->info.counts) {
            profile->counting = current_ref(profile);
        } else if (is_new(profile, &profile->recording->info)) {
            names_add_binaries(&profile->names, profile->recording, &profile->object_of_binary);
            prepare_filter(profile);
            profile->failure =
                number_events(profile) ?: add_info(profile, &profile->recording->info);
            if (profile_traits(profile)->is_traced || interner_count(&profile->events) > 1)
                diagnose_unfollowed_programs(profile->recording, profile->diagnostics);
            return profile->failure == 0;
        }
    }
    end_reading(profile);
    return false;
}

bool profile_next_segment(Profile *profile)
{
    int r = profile->stream->next_segment(profile->stream, &profile->segment, &profile->error);
    if (r < 0)
        profile->failure = recording_ref_prefix_error(current_ref(profile), r, &profile->error);
    if (r > 0)
        profile_begin_frames(profile);
    if (r > 0 && !profile->ignores_filter)
        profile_filter_segment(profile);
    if (r > 0 && profile->frames != FRAMES_ALL)
        profile_choose_frames(profile);
    if (r > 0 && profile->selection->folds_kernel)
        profile_fold_kernel(profile);
    return r > 0;
}

uint64_t profile_sample_usec(const Profile *profile, const SegmentSample *sample)
{
    const RecordingInfo *info = &profile->recording->info;
    double stored = (double)MAX(info->totals.samples, 1);
    double taken = stored + (double)info->totals.thinned_samples;
    double cpu_usec = (double)info->totals.cpu_nsec / NSEC_PER_USEC, usec;

    if (profile_is_in_time(profile))
        return (sample->weight + NSEC_PER_USEC / 2) / NSEC_PER_USEC;

    /* With a fixed period, a sample's weight tells how many thinned ones it stands for. */
    if (info->frequency)
        usec = USEC_PER_SEC / (double)info->frequency * taken / stored;
    else if (info->period && info->totals.thinned_samples > 0)
        usec = MIN(cpu_usec * (double)sample->weight / (double)info->period / taken, cpu_usec);
    else
        usec = cpu_usec / stored;
    return (uint64_t)MIN(usec, 0x1p62);
}

EventKind profile_event_kind(const Profile *profile, uint32_t event)
{
    uint64_t stored = interner_scope(&profile->events, event);

    return event == 1 ? profile->kind
                      : event_row_kind(&profile->recording->events.items[stored - 1]);
}

int profile_result(const Profile *profile, Error *error)
{
    if (profile->failure < 0)
        *error = profile->error;
    return profile->failure;
}

void profile_rewind(Profile *profile)
{
    info_done(&profile->info);
    profile->info = (RecordingInfo){};
    interner_free(&profile->uuids);
    profile->ids.n = profile->next_recording = 0;
    profile->n_recordings = profile->n_filtered_out = 0;
    profile->kept = (Cost){};
    profile->failure = 0;
}

void profile_switch(Profile *profile, Selection *selection)
{
    profile_rewind(profile);
    profile->selection = selection;
    profile->counting = NULL;
}
