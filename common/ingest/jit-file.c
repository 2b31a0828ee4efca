/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/ingest/jit-file.h"

#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/base/bounds.h"
#include "common/base/cursor.h"

#define CHUNK_BYTES (64 * KIB)
#define NAME_BYTES_MAX 1024
#define CHECKED_BYTES 256
/* A perf map that is written anew is read anew. It is dropped once those reads pass this size. */
#define MAP_BYTES_READ_MAX (4ULL * LIMIT_JIT_BYTES)

#define DUMP_MAGIC 0x4a695444
#define DUMP_HAS_OWN_CLOCK 1
#define DUMP_RECORDS_MAX (1U << 23)

typedef struct DumpHeader {
    uint32_t magic, version, size, machine, unused, pid;
    uint64_t time, flags;
} DumpHeader;

typedef enum DumpRecordType {
    DUMP_LOAD, /* `numbers` has the code's address, size and index. Its name and the code follow. */
    DUMP_MOVE, /* `numbers` has the old address, the new one and the size */
} DumpRecordType;

/* Every record starts with the members up to `time`. */
typedef struct DumpRecord {
    uint32_t type, size;
    uint64_t time;
    uint32_t pid, tid;
    uint64_t mapped_at, numbers[3];
} DumpRecord;

typedef struct JitReader {
    JitFile *file;
    JitEntryHandler *handle;
    void *userdata;
    bool has_stopped;
} JitReader;

static void take_entry(JitReader *reader, const JitEntry *entry)
{
    if (entry->end > entry->start && (!entry->name || entry->name_size > 0) && !reader->has_stopped)
        reader->has_stopped = !reader->handle(entry, reader->userdata);
}

static void take_line(JitReader *reader, char *line)
{
    char *after_start, *name;
    uint64_t start = strtoull(line, &after_start, 16), size = strtoull(after_start, &name, 16);

    if (*name != ' ' && *name != '\t')
        return;
    name += strspn(name, " \t");
    take_entry(reader, &(JitEntry){ start, start + size, name,
                                    .name_size = MIN(strcspn(name, "\r"), NAME_BYTES_MAX) });
}

/* Returns how many bytes it has used. The last line may be only half written. */
static size_t take_lines(JitReader *reader, char *text, size_t size)
{
    char *line = text;

    for (char *end; (end = memchr(line, '\n', text + size - line)); line = end + 1) {
        *end = '\0';
        if (!TAKE_VALUE(reader->file->is_in_long_line, false))
            take_line(reader, line);
    }
    if (line > text || size < CHUNK_BYTES)
        return line - text;

    reader->file->is_in_long_line = true;
    return size;
}

/* Returns the size of the header, or zero if the BYTES have none. */
static size_t take_dump_header(JitReader *reader, Cursor bytes)
{
    DumpHeader header;

    cursor_read(&bytes, &header, sizeof header);
    reader->file->has_own_clock = header.flags & DUMP_HAS_OWN_CLOCK;
    return header.magic == DUMP_MAGIC && header.size >= sizeof header ? header.size : 0;
}

/* Returns the size of the record, or zero if the BYTES end before its name does. */
static size_t take_dump_record(JitReader *reader, Cursor bytes)
{
    DumpRecord record = {};

    memcpy(&record, bytes.at, MIN(bytes.left, sizeof record));
    size_t needed = MIN(record.size, sizeof record + NAME_BYTES_MAX);
    if (record.size < offsetof(DumpRecord, pid) || bytes.left < needed)
        return 0;

    JitEntry entry = { .nsec = reader->file->has_own_clock ? 0 : record.time };
    if (record.type == DUMP_LOAD && needed > sizeof record) {
        entry.start = record.numbers[0];
        entry.end = entry.start + record.numbers[1];
        entry.name = (const char *)bytes.at + sizeof record;
        entry.name_size = strnlen(entry.name, needed - sizeof record);
    } else if (record.type == DUMP_MOVE && needed >= sizeof record) {
        entry.old_start = record.numbers[0];
        entry.start = record.numbers[1];
        entry.end = entry.start + record.numbers[2];
    }
    take_entry(reader, &entry);
    reader->file->n_records++;
    return record.size;
}

/* Returns how many bytes it has used, which is more than SIZE if it skips a record's code. */
static size_t take_dump(JitReader *reader, const char *bytes, size_t size)
{
    size_t used = 0;

    if (reader->file->position == 0)
        return take_dump_header(reader, cursor_make(bytes, size));
    for (size_t n = 1; used < size && n > 0; used += n)
        n = take_dump_record(reader, cursor_make(bytes + used, size - used));
    return used;
}

static uint64_t hash_last_bytes(const JitFile *file)
{
    char bytes[CHECKED_BYTES];
    size_t size = MIN(file->position, sizeof bytes);
    ssize_t n = pread(file->fd, bytes, size, (off_t)(file->position - size));

    return n > 0 ? XXH3_64bits(bytes, (size_t)n) : 0;
}

int jit_file_read(JitFile *file, JitEntryHandler *handle, void *userdata)
{
    JitReader reader = { file, handle, .userdata = userdata };
    char chunk[CHUNK_BYTES];

    /* The JVM writes its whole map anew each time that it is asked for one. */
    if (!file->is_dump && hash_last_bytes(file) != file->last_bytes)
        *file = (JitFile){ .fd = file->fd, .earlier_bytes = file->earlier_bytes + file->position };
    if (file->earlier_bytes > MAP_BYTES_READ_MAX)
        return -EFBIG;

    for (size_t used = 1; used > 0; file->position += used) {
        ssize_t n = pread(file->fd, chunk, sizeof chunk, (off_t)file->position);
        if (n <= 0)
            break;
        if (file->is_dump ? file->n_records > DUMP_RECORDS_MAX : file->position > LIMIT_JIT_BYTES)
            return -EFBIG;

        used = file->is_dump ? take_dump(&reader, chunk, n) : take_lines(&reader, chunk, n);
        if (reader.has_stopped)
            return -EFBIG;
    }
    file->last_bytes = file->is_dump ? 0 : hash_last_bytes(file);
    return 0;
}
