/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/recorder/arguments.h"

#include <xxhash.h>

#include "common/base/bounds.h"
#include "common/base/credentials.h"
#include "common/base/io.h"

#define WANTED_MAX 65536
#define READ_BYTES_MAX (256 * KIB)

static uint64_t hash_name(const char *name, size_t length)
{
    return XXH3_64bits(name, length) ?: 1;
}

static ssize_t read_proc(uint32_t pid, const char *name, char *out, size_t size)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%u/%s", pid, name);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? -1 : read(fd, out, size);
}

/* A compiler's command line has its file at the end, so it is the middle that goes. */
static void append_shortened(Buffer *out, const char *text, size_t size)
{
    size_t half = LIMIT_ARGUMENT_BYTES / 2 - sizeof "...";

    if (size <= LIMIT_ARGUMENT_BYTES) {
        buffer_append(out, text, size);
        return;
    }

    buffer_append(out, text, half);
    buffer_append(out, "...", strlen("..."));
    buffer_append(out, text + size - half, half);
}

static char text[READ_BYTES_MAX];

/* Appends the record of a command line, of which `text` holds SIZE bytes. */
static void add_arguments(size_t size, const StreamRecord *after, Buffer *out)
{
    StreamRecord record = { .type = STREAM_ARGUMENTS, .time = after->time, .pid = after->pid };

    /* A word that is cut short may no longer look like the credential that it is. */
    if (size == sizeof text - 1)
        while (size > 0 && text[size - 1] != '\0')
            size--;

    /* Programs that set their title leave out the last NUL, or fill up with many. */
    while (size > 0 && text[size - 1] == '\0')
        size--;
    text[size++] = '\0';

    _cleanup_vector_ Buffer masked = {}, kept = {};
    mask_command_line(text, size, &masked);
    append_shortened(&kept, (const char *)masked.items, masked.n);
    record.arguments_size = (uint32_t)kept.n;

    size_t position = stream_record_begin(out, &record);
    buffer_append(out, kept.items, kept.n);
    stream_record_end(out, position);
}

/* Returns whether a later try could do better. */
static bool try_reading(uint64_t name_hash, const StreamRecord *after, Buffer *out)
{
    char name[TASK_NAME_SIZE];

    /* It is empty until exec has mapped the program and its interpreter. */
    ssize_t size = read_proc(after->pid, "cmdline", text, sizeof text - 1);
    if (size <= 0)
        return size == 0;

    /* It may run yet another program by now. */
    ssize_t length = read_proc(after->pid, "comm", name, sizeof name);
    if (length <= 0 || hash_name(name, length - 1) != name_hash)
        return false;

    add_arguments((size_t)size, after, out);
    return false;
}

void arguments_take(ArgumentReader *reader, const StreamView *view, Buffer *out)
{
    const StreamRecord *record = &view->record;

    if (record->type == STREAM_ARGUMENTS) {
        size_t size = MIN(record->arguments_size, sizeof text - 1);

        memcpy(text, view->arguments, size);
        add_arguments(size, record, out);
        map_remove(&reader->wanted, record->pid);
    } else if (record->type == STREAM_EXEC || record->type == STREAM_FOUND_PROCESS) {
        if (reader->wanted.n == WANTED_MAX)
            map_clear(&reader->wanted);
        map_put(&reader->wanted, record->pid, hash_name(record->name, strlen(record->name)));
    } else if (record->type == STREAM_EXIT && record->pid == record->tid) {
        map_remove(&reader->wanted, record->pid);
    } else if (record->type == STREAM_MMAP || record->type == STREAM_SAMPLE) {
        uint64_t name_hash = map_get(&reader->wanted, record->pid);

        if (name_hash && !try_reading(name_hash, record, out))
            map_remove(&reader->wanted, record->pid);
    }
}
