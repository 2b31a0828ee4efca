#include "client/analysis/profile.h"

#include <libiberty/demangle.h>
#include <strings.h>

#include "common/base/log.h"

void profile_init(Profile *profile, Selection *selection)
{
    *profile = (Profile){ .selection = selection };
}

void profile_done(Profile *profile)
{
    info_done(&profile->info);
    vector_free(&profile->ids);
    reader_freep(&profile->recording);
    segment_free(&profile->segment);
    interner_free(&profile->uuids);
    interner_free(&profile->object_keys);
    VECTOR_FOREACH(object, &profile->objects) {
        free(object->path);
        free(object->identity);
    }
    vector_free(&profile->objects);
    interner_free(&profile->functions);
    interner_free(&profile->linker_names);
    vector_free(&profile->function_of_linker_name);
    vector_free(&profile->object_of_binary);
    vector_free(&profile->function_of_frame);
}

static const Source *current_source(const Profile *profile)
{
    return &profile->selection->sources.items[profile->next_source - 1];
}

static void number_objects(Profile *profile)
{
    profile->object_of_binary.n = 0;
    VECTOR_FOREACH(binary, &profile->recording->binaries) {
        bool is_kernel = streq(binary->kind, BINARY_KIND_KERNEL);
        uint32_t id = intern(&profile->object_keys, is_kernel,
                             *binary->identity ? binary->identity : binary->path);

        if (id > profile->objects.n)
            VECTOR_PUSH(&profile->objects,
                        { must_strdup(binary->path), must_strdup(binary->identity), is_kernel });
        VECTOR_PUSH(&profile->object_of_binary, id);
    }
}

/* "cycles" also stands for "cycles:ppp". */
static uint32_t find_event(const RecordingReader *recording, const char *name)
{
    uint32_t found = 0;

    for (uint32_t id = (uint32_t)recording->events.n; id > 0; id--) {
        const char *full = recording->events.items[id - 1].name;

        if (strcasecmp(full, name) == 0)
            return id;
        if (strncasecmp(full, name, strlen(name)) == 0 && strchr(":/", full[strlen(name)]))
            found = id;
    }
    return found;
}

static int choose_event(Profile *profile)
{
    RecordingReader *recording = profile->recording;
    const char *wanted = profile->selection->event;
    RecordingInfo *info = &recording->info;

    profile->event = wanted ? find_event(recording, wanted) : 0;
    if (wanted && !profile->event) {
        error_format(&profile->error, "it samples %s, and not %s", info->event, wanted);
        return source_blame(current_source(profile), -ENOENT, &profile->error);
    }
    if (!wanted && !profile->wants_all_events && recording->events.n > 1) {
        profile->event = 1;
        if (!TAKE_VALUE(profile->has_told_of_events, true))
            log_info("this is the first event of %s; --event picks another", info->event);
    }
    if (profile->event)
        snprintf(info->event, sizeof info->event, "%s",
                 recording->events.items[profile->event - 1].name);
    return 0;
}

static void drop_other_events(Profile *profile)
{
    RecordingTotals *totals = &profile->info.totals;
    Segment *segment = &profile->segment;
    size_t kept = 0;

    VECTOR_FOREACH(sample, &segment->samples)
        if (sample->event == profile->event) {
            segment->samples.items[kept++] = *sample;
        } else {
            totals->samples--;
            totals->truncated_stacks -= (sample->flags & SAMPLE_TRUNCATED) != 0;
        }
    segment->samples.n = kept;
}

static int add_info(Profile *profile, const RecordingInfo *info)
{
    size_t n_events = profile->event ? 1 : profile->recording->events.n;

    if (profile->ids.n == 0) {
        info_copy(&profile->info, info);
        profile->n_events = n_events;
    } else if ((!streq(profile->info.event, info->event) || n_events != profile->n_events) &&
               !(profile->wants_traces && profile->info.totals.traces > 0 &&
                 info->totals.traces > 0)) {
        error_format(&profile->error,
                     "it samples %s, and cannot be merged with one of %s; select them apart",
                     info->event, profile->info.event);
        return source_blame(current_source(profile), -EMEDIUMTYPE, &profile->error);
    } else {
        info_merge(&profile->info, info);
    }
    VECTOR_PUSH(&profile->ids, info->id);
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
        profile->failure = source_blame(current_source(profile), -EEXIST, &profile->error);
    }
    return added == info_count_parts(info);
}

bool profile_next_recording(Profile *profile)
{
    while (profile->failure == 0 && profile->next_source++ < profile->selection->sources.n) {
        reader_freep(&profile->recording);
        profile->recording = NULL;
        profile->failure = selection_open(profile->selection, current_source(profile),
                                          &profile->recording, &profile->error);

        if (profile->failure == 0 && is_new(profile, &profile->recording->info)) {
            number_objects(profile);
            profile->failure =
                choose_event(profile) ?: add_info(profile, &profile->recording->info);
            return profile->failure == 0;
        }
    }
    return false;
}

bool profile_next_segment(Profile *profile)
{
    int r = reader_next_segment(profile->recording, &profile->segment, &profile->error);
    if (r < 0)
        profile->failure = source_blame(current_source(profile), r, &profile->error);
    if (r > 0 && profile->event)
        drop_other_events(profile);

    profile->function_of_frame.n = 0;
    VECTOR_EXTEND(&profile->function_of_frame, profile->segment.frames.n);
    return r > 0;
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
    profile->ids.n = profile->next_source = 0;
}

uint32_t profile_binary_object(const Profile *profile, uint32_t binary)
{
    return profile->object_of_binary.items[binary - 1];
}

uint32_t profile_frame_object(const Profile *profile, uint32_t frame)
{
    return profile_binary_object(profile, profile->segment.frames.items[frame - 1].binary);
}

static char *readable_name(const char *linker_name, const ProfileObject *object)
{
    if (!*linker_name)
        return must_asprintf(*object->path == '[' ? "%s" : "[%s]", basename(object->path));

    /* Without the version, as in memcpy@@GLIBC_2.14. */
    _cleanup_free_ char *plain = MUST(strndup(linker_name, 1 + strcspn(linker_name + 1, "@")));
    return cplus_demangle(plain, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP)
               ?: TAKE_PTR(plain);
}

static uint32_t number_function(Profile *profile, uint32_t object, const char *linker_name)
{
    uint32_t id = intern(&profile->linker_names, object, linker_name);

    if (id > profile->function_of_linker_name.n) {
        _cleanup_free_ char *name = readable_name(linker_name, profile_object(profile, object));
        VECTOR_PUSH(&profile->function_of_linker_name, intern(&profile->functions, object, name));
    }
    return profile->function_of_linker_name.items[id - 1];
}

uint32_t profile_frame_function(Profile *profile, uint32_t frame)
{
    const Segment *segment = &profile->segment;
    uint32_t *function = &profile->function_of_frame.items[frame - 1];
    uint32_t symbol = segment->frames.items[frame - 1].symbol;

    if (!*function)
        *function = number_function(
            profile, profile_frame_object(profile, frame),
            symbol ? segment_symbol_name(segment, &segment->symbols.items[symbol - 1]) : "");
    return *function;
}

const char *profile_function_name(const Profile *profile, uint32_t function)
{
    return interner_text(&profile->functions, function);
}

const ProfileObject *profile_object(const Profile *profile, uint32_t object)
{
    return &profile->objects.items[object - 1];
}
