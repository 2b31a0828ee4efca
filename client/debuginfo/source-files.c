/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/debuginfo/source-files.h"

#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/elf/binary.h"

#define FILE_BYTES_MAX (256 * MIB)
#define TAB_WIDTH 8

int source_paths_check(const SourcePaths *paths, Error *error)
{
    VECTOR_FOREACH(map, &paths->maps)
        if (!strchr(*map, '='))
            return error_set(error, -EINVAL, "--source-map: '%s' is not of the form OLD=NEW", *map);
    VECTOR_FOREACH(directory, &paths->directories)
        if (access(*directory, X_OK) < 0)
            return error_set_errno(error, "cannot open %s: %m", *directory);
    return 0;
}

void source_file_done(SourceFile *file)
{
    free(file->path);
    texts_free(&file->lines);
}

/* NULL unless NAME is below the map's old directory. A relative name is below ".". */
static char *apply_map(const char *map, const char *name)
{
    const char *new = strchr(map, '=') + 1;
    size_t length = new - 1 - map;

    while (length > 0 && map[length - 1] == '/')
        length--;
    if (*name != '/' && *map == '.' && (length == 1 || map[1] == '/')) {
        map += MIN(length, 2);
        length -= MIN(length, 2);
    }
    if (strncmp(name, map, length) != 0 || (length > 0 && name[length] && name[length] != '/'))
        return NULL;
    return must_asprintf("%s%s%s", *new ? new : ".",
                         !name[length] || name[length] == '/' ? "" : "/", name + length);
}

/* Compilers end a line at LF, CR LF or CR. */
static void split_lines(const char *text, size_t size, Texts *lines)
{
    const char *end = text + size;
    Buffer line = {};

    for (const char *at = startswith(text, BYTE_ORDER_MARK) ?: text; at < end || line.n > 0; at++) {
        if (at >= end || *at == '\n' || *at == '\r') {
            at += at < end && at[0] == '\r' && at[1] == '\n';
            VECTOR_PUSH(lines, MUST(strndup((char *)line.items ?: "", line.n)));
            line.n = 0;
        } else if (*at == '\t') {
            buffer_append(&line, "        ", TAB_WIDTH - line.n % TAB_WIDTH);
        } else {
            VECTOR_PUSH(&line, (uint8_t)*at);
        }
    }
    vector_free(&line);
}

/* Takes over PATH, which may be NULL. */
static void try_path(char *path, SourceFile *file)
{
    _cleanup_free_ char *owned = path, *text = NULL;
    _cleanup_close_ int fd = path && !file->path ? open_regular_file(path) : -1;
    struct stat status;
    size_t size;

    if (fd < 0 || fstat(fd, &status) < 0 || status.st_size > (off_t)FILE_BYTES_MAX ||
        read_all(fd, &text, &size) < 0)
        return;

    file->path = TAKE_PTR(owned);
    file->modified = status.st_mtime;
    split_lines(text, size, &file->lines);
}

void source_file_read(const SourcePaths *paths, Downloader *downloader, const char *identity,
                      const char *name, SourceFile *ret)
{
    *ret = (SourceFile){};
    VECTOR_FOREACH(map, &paths->maps)
        try_path(apply_map(*map, name), ret);

    /* The longest end of the path is the surest. */
    for (const char *end = name; end && *end; end = strchr(end + 1, '/'))
        VECTOR_FOREACH(directory, &paths->directories)
            try_path(must_asprintf("%s/%s", *directory, end + (*end == '/')), ret);

    try_path(must_strdup(name), ret);
    if (!ret->path) {
        try_path(downloader_fetch(downloader, DOWNLOAD_SOURCE, identity, name), ret);
        ret->modified = 0;
    }
}

bool source_file_is_newer(const SourceFile *file, const char *name, uint64_t time_usec)
{
    return file->path && streq(file->path, name) && time_usec &&
           file->modified > (time_t)(time_usec / USEC_PER_SEC);
}
