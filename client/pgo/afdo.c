/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/pgo/afdo.h"

#include "common/base/cursor.h"

#define MAGIC 0x67636461
#define TAG_SUMMARY 0xa8000000
#define TAG_NAMES 0xaa000000
#define TAG_FUNCTIONS 0xac000000
#define TAG_MODULES 0xae000000
#define HISTOGRAM_OF_CALLS 7
#define FILE_UNKNOWN UINT32_MAX
#define NAMESAKE_SUFFIX ".lto_priv."
#define DEPTH_MAX 512

/* So that no sum overflows. */
#define COUNT_MAX (UINT64_C(1) << 48)

/* Millionths of the sum of all counts. */
static const uint32_t cutoffs[] = {
    10000,  100000, 200000, 300000, 400000, 500000, 600000, 700000,
    800000, 900000, 950000, 990000, 999000, 999900, 999990, 999999
};

typedef struct AfdoWriter {
    uint32_t version;
    Interner names, files;
    IdVector file_of_name; /* from 1; FILE_UNKNOWN if functions of several files share the name */
    VECTOR(uint64_t) counts;
    Buffer functions, section;
} AfdoWriter;

static void writer_done(AfdoWriter *writer)
{
    interner_free(&writer->names);
    interner_free(&writer->files);
    vector_free(&writer->file_of_name);
    vector_free(&writer->counts);
    vector_free(&writer->functions);
    vector_free(&writer->section);
}

static void put32(Buffer *out, uint64_t value)
{
    buffer_append(out, &(uint32_t){ (uint32_t)value }, sizeof(uint32_t));
}

static void put64(Buffer *out, uint64_t value)
{
    buffer_append(out, &value, sizeof value);
}

/* Returns the name's index in the file. FILE is NULL if this use of the name does not tell it. */
static uint32_t number_name(AfdoWriter *writer, const char *name, const char *file)
{
    uint32_t id = intern(&writer->names, 0, name);

    VECTOR_EXTEND(&writer->file_of_name, id);
    if (file) {
        uint32_t *known = &writer->file_of_name.items[id - 1];
        uint32_t number = *file ? intern(&writer->files, 0, file) : FILE_UNKNOWN;

        *known = !*known || *known == number ? number : FILE_UNKNOWN;
    }
    return id - 1;
}

static void put_instance(AfdoWriter *writer, const Instance *instance, const char *name)
{
    Buffer *out = &writer->functions;

    put32(out, number_name(writer, name,
                           instance->function.has_plain_name ? "" : instance->function.file));
    put32(out, instance->lines.n);
    put32(out, instance->inlined.n);
    VECTOR_FOREACH(line, &instance->lines) {
        put32(out, line->location);
        put32(out, line->n_calls);
        put64(out, line->count);
        for (size_t i = 0; i < line->n_calls; i++) {
            put32(out, HISTOGRAM_OF_CALLS);
            put64(out, number_name(writer, line->calls[i].target, NULL));
            put64(out, line->calls[i].count);
        }
        VECTOR_PUSH(&writer->counts, line->count);
    }
    VECTOR_FOREACH(inlined, &instance->inlined) {
        put32(out, (*inlined)->call_site);
        put_instance(writer, *inlined, (*inlined)->function.name);
    }
}

static int compare_descending(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

static void put_summary(AfdoWriter *writer, const SourceProfile *profile, Buffer *out)
{
    uint64_t total = 0, highest_head = 0, sum = 0;
    size_t n = 0;

    VECTOR_SORT(&writer->counts, compare_descending);
    VECTOR_FOREACH(function, &profile->functions) {
        total += (*function)->total;
        highest_head = MAX(highest_head, (*function)->head);
    }

    put32(out, TAG_SUMMARY);
    put64(out, total);
    put64(out, writer->counts.n > 0 ? writer->counts.items[0] : 0);
    put64(out, highest_head);
    put64(out, writer->counts.n);
    put64(out, profile->functions.n);
    put64(out, ELEMENTSOF(cutoffs));
    ARRAY_FOREACH(cutoff, cutoffs) {
        while (n < writer->counts.n && (double)sum < (double)total * *cutoff / 1e6)
            sum += writer->counts.items[n++];
        put32(out, *cutoff);
        put64(out, n > 0 ? writer->counts.items[n - 1] : 0);
        put64(out, n);
    }
}

static void put_string(Buffer *out, const char *text)
{
    put32(out, strlen(text) + 1);
    buffer_append_string(out, text);
}

static void put_names(const AfdoWriter *writer, Buffer *out)
{
    if (writer->version >= 3) {
        put32(out, interner_count(&writer->files));
        for (uint32_t id = 1; id <= interner_count(&writer->files); id++)
            put_string(out, interner_text(&writer->files, id));
    }

    put32(out, interner_count(&writer->names));
    for (uint32_t id = 1; id <= interner_count(&writer->names); id++) {
        uint32_t file = writer->file_of_name.items[id - 1];

        put_string(out, interner_text(&writer->names, id));
        if (writer->version >= 3)
            put32(out, file == 0 || file == FILE_UNKNOWN ? FILE_UNKNOWN : file - 1);
    }
}

/* GCC 16 has one file for each name. Static functions that share a name get a suffix, which it
 * strips after it has noted their files. */
static void put_function(AfdoWriter *writer, const SourceProfile *profile, Instance *const *entry)
{
    const Instance *function = *entry;
    const char *name = function->function.name;
    Instance *const *namesakes;
    size_t n = source_profile_find(profile, name, &namesakes);
    _cleanup_free_ char *numbered = NULL;

    put64(&writer->functions, function->head);
    if (writer->version >= 3)
        put64(&writer->functions, function->first_run);

    if (n > 1) {
        numbered = must_asprintf("%s" NAMESAKE_SUFFIX "%td", name, entry - namesakes);

        /* The bare name then stands for no file in particular. */
        number_name(writer, name, "");
    }
    put_instance(writer, function, numbered ?: name);
}

static void put_section(Buffer *out, uint32_t tag, const Buffer *body)
{
    put32(out, tag);
    put32(out, body->n);
    buffer_append(out, body->items, body->n);
}

void afdo_write(const SourceProfile *profile, uint32_t version, FILE *stream)
{
    _cleanup_(writer_done) AfdoWriter writer = { .version = version };
    _cleanup_vector_ Buffer file = {};

    /* GCC takes index 0 for "no such name". */
    number_name(&writer, "", NULL);

    put32(&writer.functions, profile->functions.n);
    VECTOR_FOREACH(function, &profile->functions)
        put_function(&writer, profile, function);
    put_names(&writer, &writer.section);

    put32(&file, MAGIC);
    put32(&file, version);
    put32(&file, 0);
    if (version >= 3)
        put_summary(&writer, profile, &file);
    put_section(&file, TAG_NAMES, &writer.section);
    put_section(&file, TAG_FUNCTIONS, &writer.functions);
    put_section(&file, TAG_MODULES, &(Buffer){ (uint8_t[4]){}, 4, 4 });
    fwrite(file.items, 1, file.n, stream);
}

typedef struct Reader {
    SourceProfile *profile;
    Cursor cursor;
    uint32_t version;
    Words files;
    VECTOR(SourceFunction) names;
    Texts stripped_names;
} Reader;

static const char *take_string(Cursor *cursor)
{
    uint32_t size = cursor_u32(cursor);
    const char *text = cursor_take(cursor, size ?: UINT64_MAX);

    if (text && text[size - 1] == '\0')
        return text;
    cursor_fail(cursor);
    return "";
}

static SourceFunction find_name(Reader *reader, uint64_t index)
{
    if (index < reader->names.n)
        return reader->names.items[index];
    cursor_fail(&reader->cursor);
    return (SourceFunction){ "", .file = "" };
}

static uint64_t take_count(Cursor *cursor)
{
    uint64_t count = cursor_u64(cursor);

    return MIN(count, COUNT_MAX);
}

static void expect(Cursor *cursor, uint32_t tag)
{
    if (cursor_u32(cursor) != tag)
        cursor_fail(cursor);
}

/* Returns the number of items in it. */
static uint32_t enter_section(Cursor *cursor, uint32_t tag)
{
    expect(cursor, tag);
    cursor_u32(cursor); /* its length, which other writers leave at zero */
    return cursor_u32(cursor);
}

static void skip_summary(Cursor *cursor)
{
    expect(cursor, TAG_SUMMARY);
    cursor_take(cursor, 5 * sizeof(uint64_t));
    cursor_take_array(cursor, cursor_u64(cursor), sizeof(uint32_t) + 2 * sizeof(uint64_t));
}

static void take_names(Reader *reader)
{
    Cursor *cursor = &reader->cursor;
    uint32_t n = enter_section(cursor, TAG_NAMES);

    if (reader->version >= 3) {
        for (; n > 0 && !cursor->failed; n--)
            VECTOR_PUSH(&reader->files, take_string(cursor));
        n = cursor_u32(cursor);
    }
    for (; n > 0 && !cursor->failed; n--) {
        SourceFunction function = { take_string(cursor), .file = "" };
        uint32_t file = reader->version >= 3 ? cursor_u32(cursor) : FILE_UNKNOWN;
        const char *suffix = strstr(function.name, NAMESAKE_SUFFIX);

        if (file < reader->files.n)
            function.file = basename(reader->files.items[file]);
        if (suffix) {
            VECTOR_PUSH(&reader->stripped_names,
                        MUST(strndup(function.name, suffix - function.name)));
            function.name = reader->stripped_names.items[reader->stripped_names.n - 1];
        }
        VECTOR_PUSH(&reader->names, function);
    }
}

static void take_line(Reader *reader, Instance *instance)
{
    Cursor *cursor = &reader->cursor;
    Location location = cursor_u32(cursor);
    uint32_t n_calls = cursor_u32(cursor);

    instance_add_count(instance, location, take_count(cursor));
    for (; n_calls > 0 && !cursor->failed; n_calls--) {
        expect(cursor, HISTOGRAM_OF_CALLS);
        const char *target = find_name(reader, cursor_u64(cursor)).name;
        instance_add_call(reader->profile, instance,
                          (CallCount){ location, target, take_count(cursor) });
    }
}

static Instance *take_instance(Reader *reader, Instance *caller, Location call_site, int depth)
{
    Cursor *cursor = &reader->cursor;
    SourceFunction function = find_name(reader, cursor_u32(cursor));
    Instance *instance = source_profile_instance(reader->profile, caller, call_site, &function);
    uint32_t n_lines = cursor_u32(cursor), n_inlined = cursor_u32(cursor);

    if (depth == DEPTH_MAX)
        cursor_fail(cursor);
    for (; n_lines > 0 && !cursor->failed; n_lines--)
        take_line(reader, instance);
    for (; n_inlined > 0 && !cursor->failed; n_inlined--)
        take_instance(reader, instance, cursor_u32(cursor), depth + 1);
    return instance;
}

int afdo_read(SourceProfile *profile, const void *data, size_t size, Error *error)
{
    Reader reader = { profile, .cursor = cursor_make(data, size) };
    Cursor *cursor = &reader.cursor;

    if (cursor_u32(cursor) != MAGIC)
        return error_set(error, -EMEDIUMTYPE, "it is no profile for -fauto-profile");
    reader.version = cursor_u32(cursor);
    if (reader.version != 2 && reader.version != 3)
        return error_set(error, -EOPNOTSUPP, "it has version %u, and not 2 or 3", reader.version);

    cursor_u32(cursor);
    if (reader.version >= 3)
        skip_summary(cursor);
    take_names(&reader);
    for (uint32_t n = enter_section(cursor, TAG_FUNCTIONS); n > 0 && !cursor->failed; n--) {
        uint64_t head = take_count(cursor);
        uint64_t first_run = reader.version >= 3 ? cursor_u64(cursor) : 0;
        Instance *function = take_instance(&reader, NULL, 0, 0);

        function->head += head;
        instance_add_run(function, first_run);
    }
    vector_free(&reader.files);
    texts_free(&reader.stripped_names);
    vector_free(&reader.names);
    return cursor->failed ? error_set(error, -EBADMSG, "it is damaged or cut short")
                          : (int)reader.version;
}
