/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/ingest/jit.h"

#include <search.h>
#include <sys/stat.h>

#include "common/base/bounds.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/vector.h"
#include "common/ingest/jit-file.h"
#include "common/unwind/mapped-file.h"

/* The memory that a tree node and malloc add to each symbol. */
#define OVERHEAD_BYTES 64
/* Past this much memory, no more addresses get numbers. */
#define DEFERRED_BYTES_MAX (LIMIT_JIT_BYTES / 4)

/* A perf map is looked at this often while it changes or its code is sampled, and otherwise less.
 */
#define BUSY_WATCH_USEC 10000
#define IDLE_WATCH_USEC 200000
#define BUSY_USEC 1000000

/* Most code that is in no file has no perf map, and never will. */
#define FIRST_RETRY_USEC 5000
#define LAST_RETRY_USEC 500000

/* With time stamps, one number stands for an address for this long, or for this part of the time
 * since its first. */
#define DEFERRAL_USEC 10000
#define DEFERRAL_PARTS 16

typedef struct JitSymbol {
    uint64_t start, end;
    int64_t time;
    uint64_t old_start; /* if it has no name: where its code has moved from */
    /* A deferred address has neither. Its first number is from `time`, and this one holds until
     * `expires`. */
    uint32_t number;
    int64_t expires;
    char name[];
} JitSymbol;

/* A sampled address that waits for the entries up to its time. */
typedef struct Deferral {
    uint64_t address;
    int64_t time;
    uint32_t number;
} Deferral;

struct JitMap {
    JitSource *source;
    LIST_ENTRY(JitMap) link;
    uint32_t pid, uid;
    int64_t started;

    JitFile file;
    char *dump_path;
    int64_t next_try, retry_usec;
    int64_t read_at, changed_at, busy_at;

    VECTOR(JitSymbol *) upcoming; /* in the file's order, from `n_applied` on */
    size_t n_applied;
    VECTOR(Deferral) deferrals; /* only with time stamps; in order, from `n_settled` on */
    size_t n_settled;
    int64_t time;             /* of the last sample */
    void *symbols, *deferred; /* trees of tsearch(), without overlaps */
    uint64_t bytes;           /* that it holds */
};

static int64_t present_time(const JitSource *source)
{
    return source->is_live
               ? (int64_t)(monotonic_nsec() - source->origin_nsec) / (int64_t)NSEC_PER_USEC
               : INT64_MAX / 2;
}

JitMap *jit_map_new(JitSource *source, uint32_t pid, uint32_t uid, int64_t started)
{
    JitMap *map = NEW(JitMap);

    *map = (JitMap){ source, .pid = pid, .uid = uid, .started = started, .file.fd = -1 };
    map->next_try = map->read_at = INT64_MIN / 2;
    map->retry_usec = FIRST_RETRY_USEC;
    map->busy_at = present_time(source);
    LIST_INSERT_HEAD(&source->maps, map, link);
    return map;
}

/* Symbols that overlap compare equal. */
static int compare_symbols(const void *left, const void *right)
{
    const JitSymbol *a = left, *b = right;

    return (a->start >= b->end) - (a->end <= b->start);
}

static void charge_bytes(JitMap *map, int64_t bytes)
{
    map->bytes += (uint64_t)bytes;
    map->source->bytes += (uint64_t)bytes;
}

static void charge(JitMap *map, const JitSymbol *symbol, int sign)
{
    charge_bytes(map, sign * (int64_t)(sizeof *symbol + strlen(symbol->name) + OVERHEAD_BYTES));
}

static JitSymbol *symbol_new(JitMap *map, const JitSymbol *head, const char *name, size_t size)
{
    JitSymbol *symbol = must_calloc(1, sizeof *symbol + size + 1);

    *symbol = *head;
    memcpy(symbol->name, name, size);
    charge(map, symbol, 1);
    return symbol;
}

static void symbol_free(JitMap *map, JitSymbol *symbol)
{
    charge(map, symbol, -1);
    free(symbol);
}

static JitSymbol *find_overlap(void *const *tree, uint64_t start, uint64_t end)
{
    JitSymbol *const *found =
        tfind(&(JitSymbol){ .start = start, .end = end }, tree, compare_symbols);

    return found ? *found : NULL;
}

static void remove_symbol(JitMap *map, void **tree, JitSymbol *symbol)
{
    tdelete(symbol, tree, compare_symbols);
    symbol_free(map, symbol);
}

const char *jit_map_find(const JitMap *map, uint64_t address)
{
    const JitSymbol *symbol = find_overlap(&map->symbols, address, address + 1);

    return symbol ? symbol->name : NULL;
}

/* Takes over SYMBOL. */
static void apply_symbol(JitMap *map, JitSymbol *symbol)
{
    if (!*symbol->name) {
        const char *name = jit_map_find(map, symbol->old_start) ?: "";
        JitSymbol *moved = symbol_new(map, symbol, name, strlen(name));

        symbol_free(map, TAKE_VALUE(symbol, moved));
    }
    for (JitSymbol *old; (old = find_overlap(&map->symbols, symbol->start, symbol->end));)
        remove_symbol(map, &map->symbols, old);
    if (*symbol->name)
        MUST(tsearch(symbol, &map->symbols, compare_symbols));
    else
        symbol_free(map, symbol);
}

static void name_deferred(JitMap *map, AddressRange range)
{
    for (JitSymbol *one;
         (one = find_overlap(&map->deferred, range.start, range.start + range.size));) {
        const char *name = jit_map_find(map, one->start);

        if (name)
            map->source->name_late(one->number, name, map->source->userdata);
        remove_symbol(map, &map->deferred, one);
    }
}

static bool has_time_stamps(const JitMap *map)
{
    return map->dump_path && map->source->origin_nsec && !map->file.has_own_clock;
}

/* Names the deferrals from before TIME, up to which all entries have been applied. */
static void settle_deferrals(JitMap *map, int64_t time)
{
    while (map->n_settled < map->deferrals.n && map->deferrals.items[map->n_settled].time < time) {
        const Deferral *deferral = &map->deferrals.items[map->n_settled++];
        const char *name = jit_map_find(map, deferral->address);

        if (name)
            map->source->name_late(deferral->number, name, map->source->userdata);
    }
}

/* Of entries with the same time, as those of a file that was there already, the last counts. */
static void apply_until(JitMap *map, int64_t time)
{
    _cleanup_vector_ VECTOR(AddressRange) ranges = {};
    JitSymbol **upcoming = map->upcoming.items;

    while (map->n_applied < map->upcoming.n && upcoming[map->n_applied]->time <= time) {
        JitSymbol *symbol = upcoming[map->n_applied++];
        bool is_last =
            map->n_applied == map->upcoming.n || upcoming[map->n_applied]->time != symbol->time;

        settle_deferrals(map, symbol->time);
        if (map->deferred && !has_time_stamps(map))
            VECTOR_PUSH(&ranges, { symbol->start, symbol->end - symbol->start });
        apply_symbol(map, symbol);
        while (is_last && ranges.n > 0)
            name_deferred(map, ranges.items[--ranges.n]);
    }
    if (map->n_applied == map->upcoming.n)
        map->n_applied = map->upcoming.n = 0;
}

/* Forgets all, and reads no more. */
static void abandon(JitMap *map)
{
    while (map->n_applied < map->upcoming.n)
        free(map->upcoming.items[map->n_applied++]);
    map->n_applied = map->n_settled = 0;
    vector_free(&map->upcoming);
    vector_free(&map->deferrals);
    tdestroy(TAKE_PTR(map->symbols), free);
    tdestroy(TAKE_PTR(map->deferred), free);
    map->source->bytes -= TAKE_VALUE(map->bytes, 0);
    map->next_try = INT64_MAX;
    closep(&map->file.fd);
}

static bool queue_entry(const JitEntry *entry, void *userdata)
{
    JitMap *map = userdata;
    const JitSource *source = map->source;
    JitSymbol head = { entry->start, entry->end, map->changed_at, .old_start = entry->old_start };

    /* A time stamp that is ahead of the present is by another clock. */
    if (entry->nsec && source->origin_nsec)
        head.time = MIN((int64_t)(entry->nsec - source->origin_nsec) / (int64_t)NSEC_PER_USEC,
                        map->read_at);
    VECTOR_PUSH(&map->upcoming, symbol_new(map, &head, entry->name ?: "", entry->name_size));
    return source->bytes <= LIMIT_JIT_BYTES;
}

/* Returns when the file was last written, or INT64_MIN. */
static int64_t find_last_change(const JitMap *map)
{
    struct stat status;

    if (fstat(map->file.fd, &status) < 0)
        return INT64_MIN;
    return timespec_nsec(status.st_mtim) / (int64_t)NSEC_PER_USEC -
           (int64_t)map->source->origin_usec;
}

static void try_opening(JitMap *map, int64_t now)
{
    map->file = (JitFile){ map->source->open(map->pid, map->uid, map->dump_path),
                           .is_dump = map->dump_path };

    /* An earlier process with the same pid can have left its file behind. */
    if (map->file.fd >= 0 && map->started >= 0 &&
        find_last_change(map) < map->started - 2 * (int64_t)USEC_PER_SEC)
        closep(&map->file.fd);

    map->next_try = now + map->retry_usec;
    map->retry_usec = MIN(2 * map->retry_usec, LAST_RETRY_USEC);
}

static void read_file(JitMap *map, int64_t now)
{
    int64_t last_read = TAKE_VALUE(map->read_at, now);
    size_t n_before = map->upcoming.n;

    if (map->file.fd < 0 && now >= map->next_try)
        try_opening(map, now);
    if (map->file.fd < 0)
        return;

    /* What is new was written since the last look, whatever the clock of the file says. */
    int64_t earliest = map->file.position > 0 ? last_read : INT64_MIN;
    map->changed_at = map->source->is_live ? MIN(MAX(find_last_change(map), earliest), now) : 0;

    /* Names that are out of date would be worse than none. */
    if (jit_file_read(&map->file, queue_entry, map) < 0)
        abandon(map);
    if (map->upcoming.n > n_before)
        map->busy_at = now;
}

void jit_map_use_dump(JitMap *map, const char *path)
{
    if (map->dump_path || map->next_try == INT64_MAX)
        return;

    closep(&map->file.fd);
    map->dump_path = must_strdup(path);
    map->next_try = INT64_MIN;
    map->retry_usec = FIRST_RETRY_USEC;
    read_file(map, present_time(map->source));
}

void jit_map_advance(JitMap *map, int64_t time)
{
    if (map->read_at < time)
        read_file(map, MAX(present_time(map->source), time));
    map->busy_at = MAX(map->busy_at, time);
    map->time = time;
    apply_until(map, time);
}

static bool may_defer(const JitMap *map)
{
    const JitSource *source = map->source;

    return (source->is_live || map->upcoming.n > 0) && map->next_try != INT64_MAX &&
           source->bytes <= DEFERRED_BYTES_MAX && source->last_number < UINT32_MAX;
}

uint32_t jit_map_defer(JitMap *map, uint64_t address)
{
    JitSymbol *known = find_overlap(&map->deferred, address, address + 1);

    if (known && map->time < known->expires)
        return known->number;
    if (!may_defer(map) || address == UINT64_MAX)
        return 0;

    if (!known) {
        known = symbol_new(map, &(JitSymbol){ address, address + 1, .time = map->time }, "", 0);
        MUST(tsearch(known, &map->deferred, compare_symbols));
    }
    known->number = ++map->source->last_number;
    known->expires = INT64_MAX;
    if (has_time_stamps(map)) {
        known->expires = map->time + MAX((map->time - known->time) / DEFERRAL_PARTS, DEFERRAL_USEC);
        VECTOR_PUSH(&map->deferrals, { address, map->time, known->number });
        charge_bytes(map, sizeof(Deferral));
    }
    return known->number;
}

/* Returns when the map's file should next be looked at. A jitdump has its own time stamps. */
static int64_t next_look(const JitMap *map)
{
    bool is_busy = map->read_at < map->busy_at + BUSY_USEC;

    if (map->dump_path || (map->file.fd < 0 && !is_busy))
        return INT64_MAX;
    if (map->file.fd < 0)
        return map->next_try;
    return map->read_at + (is_busy ? BUSY_WATCH_USEC : IDLE_WATCH_USEC);
}

int64_t jit_source_watch(JitSource *source)
{
    int64_t now = present_time(source), next = INT64_MAX;
    JitMap *map;

    LIST_FOREACH(map, &source->maps, link) {
        if (next_look(map) <= now)
            read_file(map, now);
        next = MIN(next, next_look(map));
    }
    return next;
}

static void finish(JitMap *map)
{
    if (map->deferred) {
        map->next_try = INT64_MIN;
        read_file(map, present_time(map->source));
        apply_until(map, INT64_MAX);
        settle_deferrals(map, INT64_MAX);
    }
    abandon(map);
}

void jit_source_finish(JitSource *source)
{
    JitMap *map;

    LIST_FOREACH(map, &source->maps, link)
        finish(map);
}

void jit_map_free(JitMap *map)
{
    finish(map);
    LIST_REMOVE(map, link);
    free(map->dump_path);
    free(map);
}
