/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/ingest/jit.h"

#include <search.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/bounds.h"
#include "common/base/clock.h"
#include "common/base/io.h"

#define CHUNK_BYTES (64 * KIB)
#define NAME_BYTES_MAX 1024
/* The memory that a tree node and malloc add to each symbol. */
#define OVERHEAD_BYTES 64

/* Most code that is in no file has no perf map, and never will. */
#define FIRST_RETRY_USEC 5000
#define LAST_RETRY_USEC 500000

typedef struct JitSymbol {
    uint64_t start, end;
    char name[];
} JitSymbol;

struct JitMap {
    JitSource *source;
    uint32_t pid, uid;
    int fd;
    bool is_in_long_line;
    int64_t started, next_try, retry_usec;
    off_t position;
    void *symbols;  /* a tree of tsearch(), without overlaps */
    uint64_t bytes; /* that it holds */
};

JitMap *jit_map_new(JitSource *source, uint32_t pid, uint32_t uid, int64_t started)
{
    JitMap *map = NEW(JitMap);

    *map = (JitMap){ source, pid, uid, -1, .started = started, .retry_usec = FIRST_RETRY_USEC };
    return map;
}

void jit_map_free(JitMap *map)
{
    map->source->bytes -= map->bytes;
    tdestroy(map->symbols, free);
    closep(&map->fd);
    free(map);
}

/* Symbols that overlap compare equal. */
static int compare_symbols(const void *left, const void *right)
{
    const JitSymbol *a = left, *b = right;

    return (a->start >= b->end) - (a->end <= b->start);
}

static void charge(JitMap *map, const JitSymbol *symbol, int sign)
{
    uint64_t bytes = sign * (sizeof *symbol + strlen(symbol->name) + OVERHEAD_BYTES);

    map->bytes += bytes;
    map->source->bytes += bytes;
}

static void add_line(JitMap *map, char *line)
{
    char *after_start, *name;
    uint64_t start = strtoull(line, &after_start, 16), size = strtoull(after_start, &name, 16);

    if (start + size <= start || (*name != ' ' && *name != '\t'))
        return;

    name += strspn(name, " \t");
    size_t length = MIN(strcspn(name, "\r"), NAME_BYTES_MAX);
    if (length == 0)
        return;

    JitSymbol *symbol = must_calloc(1, sizeof *symbol + length + 1), **found;
    *symbol = (JitSymbol){ start, start + size };
    memcpy(symbol->name, name, length);

    while (*(found = MUST(tsearch(symbol, &map->symbols, compare_symbols))) != symbol) {
        JitSymbol *old = *found;

        tdelete(old, &map->symbols, compare_symbols);
        charge(map, old, -1);
        free(old);
    }
    charge(map, symbol, 1);
}

/* Returns how many bytes it has used. The last line may be only half written. */
static size_t add_lines(JitMap *map, char *text, size_t size)
{
    char *line = text;

    for (char *end; (end = memchr(line, '\n', text + size - line)); line = end + 1) {
        *end = '\0';
        if (!TAKE_VALUE(map->is_in_long_line, false))
            add_line(map, line);
    }
    if (line > text || size < CHUNK_BYTES)
        return line - text;

    map->is_in_long_line = true;
    return size;
}

/* An earlier process with the same pid can have left its perf map behind. */
static bool is_stale(const JitMap *map)
{
    struct stat status;

    return map->started >= 0 && (fstat(map->fd, &status) < 0 ||
                                 (uint64_t)status.st_mtime + 1 <
                                     (map->source->origin_usec + map->started) / USEC_PER_SEC);
}

static void try_opening(JitMap *map, int64_t now)
{
    map->fd = map->source->open(map->pid, map->uid);
    if (map->fd >= 0 && is_stale(map))
        closep(&map->fd);

    map->next_try = now + map->retry_usec;
    map->retry_usec = MIN(2 * map->retry_usec, LAST_RETRY_USEC);
}

void jit_map_update(JitMap *map, int64_t now)
{
    char chunk[CHUNK_BYTES];

    if (map->fd < 0 && now >= map->next_try)
        try_opening(map, now);

    for (size_t used = 1; map->fd >= 0 && used > 0; map->position += (off_t)used) {
        ssize_t n = pread(map->fd, chunk, sizeof chunk, map->position);

        /* Names that are out of date would be worse than none. */
        if (n > 0 && (map->position > LIMIT_JIT_BYTES || map->source->bytes > LIMIT_JIT_BYTES)) {
            tdestroy(TAKE_PTR(map->symbols), free);
            map->source->bytes -= TAKE_VALUE(map->bytes, 0);
            map->next_try = INT64_MAX;
            closep(&map->fd);
            return;
        }
        used = add_lines(map, chunk, MAX(n, 0));
    }
}

const char *jit_map_find(const JitMap *map, uint64_t address)
{
    JitSymbol *const *found =
        tfind(&(JitSymbol){ address, address + 1 }, &map->symbols, compare_symbols);

    return found ? (*found)->name : NULL;
}
