/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/perf-data/header.h"

#include "common/base/bounds.h"
#include "common/base/text.h"

#define PIPE_HEADER_SIZE offsetof(PerfHeader, attr_size)
#define WORDS_MAX 256

/* perf adds events of its own to those that were asked for. */
#define ATTRS_MAX (LIMIT_EVENTS + 4)

void perf_metadata_done(PerfMetadata *metadata)
{
    VECTOR_FOREACH(event, &metadata->events)
        free(event->name);
    vector_free(&metadata->events);
    map_free(&metadata->event_by_id);
    interner_free(&metadata->paths);
    vector_free(&metadata->build_ids);
}

static Cursor take_part(Cursor *cursor, uint64_t size)
{
    const void *part = cursor_take(cursor, size);

    return cursor->failed ? (Cursor){ .failed = true } : cursor_make(part, size);
}

static Cursor find_section(Cursor file, PerfSection section)
{
    cursor_take(&file, section.offset);
    return take_part(&file, section.size);
}

static Cursor take_section(Cursor file, Cursor *cursor)
{
    PerfSection section;

    cursor_read(cursor, &section, sizeof section);
    return cursor->failed ? *cursor : find_section(file, section);
}

static const char *take_text(Cursor *cursor)
{
    Cursor text = take_part(cursor, cursor_u32(cursor));

    return cursor_string(&text);
}

static int add_event(PerfMetadata *metadata, Cursor attr, Cursor ids, Error *error)
{
    PerfEvent event = {};

    if (attr.left < PERF_ATTR_SIZE_VER0 || ids.failed)
        return perf_damaged(error, "its list of events");
    if (metadata->events.n == ATTRS_MAX)
        return error_set(error, -E2BIG, "it has too many events: the limit is %d", LIMIT_EVENTS);

    cursor_read(&attr, &event.attr, MIN(attr.left, sizeof event.attr));
    event.layout = perf_layout_of(&event.attr);
    event.layout.has_build_ids = true; /* perf inject adds them, whatever the event asked for */
    VECTOR_PUSH(&metadata->events, event);
    while (ids.left > 0)
        map_put(&metadata->event_by_id, cursor_u64(&ids), metadata->events.n);
    return 0;
}

static ListedBuildId *find_build_id(PerfMetadata *metadata, const char *path)
{
    uint32_t id = intern(&metadata->paths, 0, path);

    VECTOR_EXTEND(&metadata->build_ids, id);
    return &metadata->build_ids.items[id - 1];
}

FileIdentity perf_metadata_build_id(PerfMetadata *metadata, const char *path)
{
    const ListedBuildId *listed = find_build_id(metadata, path);

    return listed->has_others ? (FileIdentity){} : listed->last;
}

void perf_metadata_add_path(PerfMetadata *metadata, const char *path)
{
    find_build_id(metadata, path);
}

void perf_metadata_print_build_ids(const PerfMetadata *metadata, FILE *stream)
{
    for (uint32_t id = 1; id <= metadata->build_ids.n; id++) {
        const FileIdentity *identity = &metadata->build_ids.items[id - 1].last;
        _cleanup_free_ char *path = text_escape(interner_text(&metadata->paths, id));

        for (uint32_t i = 0; i < identity->build_id_size; i++)
            fprintf(stream, "%02x", identity->build_id[i]);
        fprintf(stream, " %s\n", path);
    }
}

static void take_build_id(PerfMetadata *metadata, Cursor *cursor)
{
    PerfBuildId entry;

    cursor_read(cursor, &entry, sizeof entry);
    Cursor path = take_part(cursor, entry.header.size - sizeof entry);
    ListedBuildId *listed = find_build_id(metadata, cursor_string(&path));
    FileIdentity *identity = &listed->last;
    uint32_t size = sizeof entry.id;

    if (entry.header.misc & MISC_BUILD_ID_SIZE)
        size = MIN(size, entry.size);
    else
        while (size > 0 && memcmp(entry.id + size - 4, &(uint32_t){ 0 }, 4) == 0)
            size -= 4;

    if (identity->build_id_size > 0 && memcmp(identity->build_id, entry.id, size) != 0)
        listed->has_others = true;
    identity->build_id_size = size;
    memcpy(identity->build_id, entry.id, size);
}

static void take_event_names(PerfMetadata *metadata, Cursor *cursor)
{
    uint32_t n = cursor_u32(cursor), attr_size = cursor_u32(cursor);

    for (size_t i = 0; i < MIN(n, metadata->events.n); i++) {
        cursor_take(cursor, attr_size);
        uint32_t n_ids = cursor_u32(cursor);
        const char *name = take_text(cursor);

        cursor_take_array(cursor, n_ids, sizeof(uint64_t));
        if (*name && !metadata->events.items[i].name)
            metadata->events.items[i].name = must_strdup(name);
    }
}

static void take_command(RecordingInfo *info, Cursor *cursor)
{
    _cleanup_json_ json_object *words = json_new_array();

    for (uint32_t n = cursor_u32(cursor); n > 0 && json_length(words) < WORDS_MAX; n--)
        json_append(words, json_new_text(take_text(cursor)));

    json_object_put(info->command);
    info->command = command_mask(words);
}

static int take_feature(PerfMetadata *metadata, uint64_t feature, Cursor cursor, Error *error)
{
    RecordingInfo *info = metadata->info;

    switch (feature) {
    case FEATURE_BUILD_IDS:
        while (cursor.left > 0)
            take_build_id(metadata, &cursor);
        break;
    case FEATURE_HOST:
        snprintf(info->host, sizeof info->host, "%s", take_text(&cursor));
        break;
    case FEATURE_KERNEL:
        snprintf(info->kernel, sizeof info->kernel, "%s", take_text(&cursor));
        break;
    case FEATURE_ARCHITECTURE:
        snprintf(info->architecture, sizeof info->architecture, "%s", take_text(&cursor));
        break;
    case FEATURE_COMMAND:
        take_command(info, &cursor);
        break;
    case FEATURE_EVENT_NAMES:
        take_event_names(metadata, &cursor);
        break;
    case FEATURE_CLOCKS:
        cursor_u64(&cursor); /* the version, and which clock it is */
        metadata->reference_realtime = cursor_u64(&cursor);
        metadata->reference_time = cursor_u64(&cursor);
        break;
    case FEATURE_DIRECTORY:
        return error_set(error, -EOPNOTSUPP,
                         "it is part of a directory from 'perf record --threads'; make one file of "
                         "that with 'perf inject -i DIRECTORY -o FILE'");
    default:
        break;
    }
    return cursor.failed ? perf_damaged(error, "the descriptions that follow its samples") : 0;
}

static int read_sections(PerfMetadata *metadata, Cursor file, const PerfHeader *header,
                         Cursor *ret_data, Error *error)
{
    Cursor attrs = find_section(file, header->attrs), rest = file;
    int r = 0;

    do {
        Cursor attr = take_part(&attrs, header->attr_size - sizeof(PerfSection));
        r = add_event(metadata, attr, take_section(file, &attrs), error);
    } while (r == 0 && attrs.left > 0);
    if (r < 0)
        return r;

    metadata->is_unfinished = header->data.size == 0;
    cursor_take(&rest, header->data.offset);
    *ret_data = take_part(&rest, header->data.size ?: rest.left);
    if (ret_data->failed)
        return perf_damaged(error, "its samples");

    for (unsigned i = 0; r == 0 && !metadata->is_unfinished && i < PERF_FEATURES_MAX; i++)
        if (header->features[i / 64] >> i % 64 & 1)
            r = take_feature(metadata, i, take_section(file, &rest), error);
    return r;
}

int perf_read_header(PerfMetadata *metadata, const void *file, size_t size, Cursor *ret_data,
                     Error *error)
{
    Cursor cursor = cursor_make(file, size);
    PerfHeader header = {};

    cursor_read(&cursor, &header, PIPE_HEADER_SIZE);
    if (memcmp(header.magic, "2ELIFREP", sizeof header.magic) == 0)
        return error_set(error, -EOPNOTSUPP, "it is from a big-endian machine");
    if (memcmp(header.magic, "SQLite f", sizeof header.magic) == 0)
        return error_set(error, -EMEDIUMTYPE, "it is no perf.data; a recording needs no import");
    if (memcmp(header.magic, PERF_MAGIC, sizeof header.magic) != 0)
        return error_set(error, -EMEDIUMTYPE, size ? "it is no perf.data" : "it is empty");
    if (header.size == PIPE_HEADER_SIZE) {
        metadata->is_stream = true;
        *ret_data = cursor;
        return 0;
    }

    cursor_read(&cursor, &header.attr_size, sizeof header - PIPE_HEADER_SIZE);
    return cursor.failed
               ? perf_damaged(error, "its header")
               : read_sections(metadata, cursor_make(file, size), &header, ret_data, error);
}

int perf_read_metadata_record(PerfMetadata *metadata, const struct perf_event_header *record,
                              Error *error)
{
    Cursor whole = cursor_make(record, record->size), body = whole;

    cursor_take(&body, sizeof *record);
    switch (record->type) {
    case RECORD_ATTR: {
        Cursor start = body;

        cursor_take(&start, offsetof(struct perf_event_attr, size));
        Cursor attr = take_part(&body, cursor_u32(&start));
        return add_event(metadata, attr, body, error);
    }
    case RECORD_BUILD_ID:
        return take_feature(metadata, FEATURE_BUILD_IDS, whole, error);
    case RECORD_FEATURE: {
        uint64_t feature = cursor_u64(&body);
        return take_feature(metadata, feature, body, error);
    }
    case RECORD_AUXTRACE_INFO:
    case RECORD_AUXTRACE:
        return error_set(error, -EOPNOTSUPP,
                         "it holds a processor's trace (Intel PT, CoreSight or SPE); turn that "
                         "into samples with 'perf inject --itrace=i100usl --strip'");
    case RECORD_STAT_CONFIG:
        return error_set(error, -EOPNOTSUPP, "it holds counts from 'perf stat', not samples");
    default:
        return 0;
    }
}

int perf_metadata_find_event(const PerfMetadata *metadata, uint64_t id)
{
    return (int)map_get(&metadata->event_by_id, id) - 1;
}

int perf_metadata_decode(const PerfMetadata *metadata, const struct perf_event_header *record,
                         PerfRecord *ret, Error *error)
{
    const PerfEvent *events = metadata->events.items;

    if (metadata->events.n == 0)
        return perf_damaged(error, "its list of events");

    /* What perf made up from /proc has no id. */
    uint64_t id = perf_record_id(&events->layout, record, record->size);
    int index = (int)(map_get(&metadata->event_by_id, id) ?: 1) - 1;
    if (perf_record_decode(&events[index].layout, record, record->size, ret) < 0)
        return perf_damaged(error, "a record");
    return index;
}
