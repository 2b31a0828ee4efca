/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/perf-data/writer.h"

#include <limits.h>

#define ATTR_SIZE PERF_ATTR_SIZE_VER5
#define TEXT_ALIGNMENT 64

static const char zeros[TEXT_ALIGNMENT];

/* A record has at most 64 KiB. */
static size_t length_of(const char *text)
{
    return MIN(strlen(text), PATH_MAX);
}

static size_t padded_size(const char *text, size_t alignment)
{
    return (length_of(text) / alignment + 1) * alignment;
}

static void put32(Buffer *out, size_t value)
{
    buffer_append(out, &(uint32_t){ (uint32_t)value }, sizeof(uint32_t));
}

static void put_padded(Buffer *out, const char *text)
{
    size_t length = length_of(text);

    buffer_append(out, text, length);
    buffer_append(out, zeros, padded_size(text, TEXT_ALIGNMENT) - length);
}

static void put_text(Buffer *out, const char *text)
{
    put32(out, padded_size(text, TEXT_ALIGNMENT));
    put_padded(out, text);
}

void perf_writer_begin(PerfWriter *writer)
{
    PerfHeader *header = &writer->header;
    size_t n = writer->events.n;

    *header =
        (PerfHeader){ PERF_MAGIC, sizeof *header, .attr_size = ATTR_SIZE + sizeof(PerfSection) };
    header->attrs = (PerfSection){ sizeof *header + n * sizeof(uint64_t), n * header->attr_size };
    header->data.offset = header->attrs.offset + header->attrs.size;

    fwrite(header, sizeof *header, 1, writer->stream);
    for (uint64_t id = 1; id <= n; id++)
        fwrite(&id, sizeof id, 1, writer->stream);
    for (size_t i = 0; i < n; i++) {
        PerfSection ids = { sizeof *header + i * sizeof(uint64_t), sizeof(uint64_t) };

        writer->events.items[i].attr.size = ATTR_SIZE;
        fwrite(&writer->events.items[i].attr, ATTR_SIZE, 1, writer->stream);
        fwrite(&ids, sizeof ids, 1, writer->stream);
    }
}

void perf_writer_add(PerfWriter *writer, uint32_t type, uint16_t misc, const void *body,
                     size_t size, const char *text)
{
    size_t length = text ? length_of(text) : 0;
    size_t room = text ? padded_size(text, sizeof(uint64_t)) : 0;
    struct perf_event_header header = { type, misc, (uint16_t)(sizeof header + size + room) };

    fwrite(&header, sizeof header, 1, writer->stream);
    fwrite(body, 1, size, writer->stream);
    fwrite(text ?: "", 1, length, writer->stream);
    fwrite(zeros, 1, room - length, writer->stream);
    writer->header.data.size += header.size;
}

void perf_writer_add_build_id(PerfWriter *writer, const char *path, const char *identity,
                              bool in_kernel)
{
    const char *hex = startswith(identity, "build-id:");
    PerfBuildId entry = { .pid = -1 };

    if (!hex || strlen(hex) > 2 * sizeof entry.id)
        return;
    for (; hex[0] && hex[1]; hex += 2)
        entry.id[entry.size++] = (uint8_t)strtoul((char[]){ hex[0], hex[1], '\0' }, NULL, 16);

    entry.header.misc =
        MISC_BUILD_ID_SIZE | (in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
    entry.header.size = (uint16_t)(sizeof entry + padded_size(path, TEXT_ALIGNMENT));
    buffer_append(&writer->build_ids, &entry, sizeof entry);
    put_padded(&writer->build_ids, path);
}

static void put_event_names(const PerfWriter *writer, Buffer *out)
{
    put32(out, writer->events.n);
    put32(out, ATTR_SIZE);
    for (uint64_t id = 1; id <= writer->events.n; id++) {
        buffer_append(out, &writer->events.items[id - 1].attr, ATTR_SIZE);
        put32(out, 1);
        put_text(out, writer->events.items[id - 1].name);
        buffer_append(out, &id, sizeof id);
    }
}

/* Returns whether there is such a feature. */
static bool put_feature(const PerfWriter *writer, const RecordingInfo *info, unsigned feature,
                        Buffer *out)
{
    const char *text = feature == FEATURE_HOST           ? info->host
                       : feature == FEATURE_KERNEL       ? info->kernel
                       : feature == FEATURE_ARCHITECTURE ? info->architecture
                                                         : "";
    size_t before = out->n;

    if (*text)
        put_text(out, text);
    else if (feature == FEATURE_BUILD_IDS)
        buffer_append(out, writer->build_ids.items, writer->build_ids.n);
    else if (feature == FEATURE_EVENT_NAMES)
        put_event_names(writer, out);
    else if (feature == FEATURE_BRANCH_STACKS)
        return writer->events.items->attr.sample_type & PERF_SAMPLE_BRANCH_STACK;
    return out->n > before;
}

int perf_writer_end(PerfWriter *writer, const RecordingInfo *info)
{
    _cleanup_vector_ VECTOR(PerfSection) sections = {};
    _cleanup_vector_ Buffer contents = {};
    PerfHeader *header = &writer->header;

    for (unsigned feature = 0; feature <= FEATURE_BRANCH_STACKS; feature++) {
        size_t start = contents.n;

        if (put_feature(writer, info, feature, &contents)) {
            header->features[0] |= UINT64_C(1) << feature;
            VECTOR_PUSH(&sections, { start, contents.n - start });
        }
    }
    VECTOR_FOREACH(section, &sections) {
        section->offset += header->data.offset + header->data.size + sections.n * sizeof *section;
        fwrite(section, sizeof *section, 1, writer->stream);
    }
    fwrite(contents.items, 1, contents.n, writer->stream);

    if (fseek(writer->stream, 0, SEEK_SET) < 0)
        return negative_errno();
    fwrite(header, sizeof *header, 1, writer->stream);
    return 0;
}

void perf_writer_done(PerfWriter *writer)
{
    VECTOR_FOREACH(event, &writer->events)
        free(event->name);
    vector_free(&writer->events);
    vector_free(&writer->build_ids);
}
