/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Each line is "OWNER:FIRST:COUNT". libsubid would bring PAM and SELinux's libraries into profd. */
#include "daemon/server/base/subuid.h"

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/parse.h"

#define NO_OWNER ((uid_t)-1)
/* After this, an owner's name is looked up again. The old answer serves meanwhile. */
#define ANSWER_NSEC (60 * NSEC_PER_SEC)

struct SubuidRange {
    SubuidTable *table;
    char *name;
    uint64_t first, count;
    uid_t owner;
    uint64_t expiry; /* of `owner`; zero until there has been an answer */
    Lookup *lookup;
};

void subuids_done(SubuidTable *table)
{
    VECTOR_FOREACH(range, &table->ranges) {
        lookup_cancel(range->lookup);
        free(range->name);
    }
    vector_free(&table->ranges);
}

static void add_range(SubuidTable *table, char *line)
{
    const char *name = skip_spaces(strsep(&line, ":")), *first = strsep(&line, ":");
    SubuidRange range = { .table = table, .owner = NO_OWNER };
    uint64_t owner;

    if (!line || *name == '#' || parse_unsigned(first, UINT32_MAX, &range.first) < 0 ||
        parse_unsigned(line, UINT32_MAX, &range.count) < 0)
        return;

    if (parse_unsigned(name, NO_OWNER - 1, &owner) == 0) {
        range.owner = (uid_t)owner;
        range.expiry = UINT64_MAX;
    }
    range.name = must_strdup(name);
    VECTOR_PUSH(&table->ranges, range);
}

static bool is_same_version(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static void refresh(SubuidTable *table)
{
    _cleanup_free_ char *text = NULL;
    struct stat status = {};

    stat(table->path, &status);
    if (is_same_version(&status, &table->status))
        return;

    int r = read_file_at(AT_FDCWD, table->path, &text);
    if (r < 0 && r != -ENOENT)
        return;

    subuids_done(table);
    table->status = status;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        add_range(table, line);

    /* The lookups that they waited for are gone. */
    waiters_wake(&table->waiters, NULL);
}

static void take_owner(const LookupResult *result, void *userdata)
{
    SubuidRange *range = userdata;

    if (result->code == 0)
        range->owner = result->uid;
    else if (result->code == -ENOENT)
        range->owner = NO_OWNER;
    else
        log_warning("%s names %s: %s", range->table->path, range->name, result->error.message);

    range->lookup = NULL;
    range->expiry = monotonic_nsec() + ANSWER_NSEC;
    waiters_wake(&range->table->waiters, NULL);
}

int subuids_find_account(SubuidTable *table, uid_t uid, uid_t *ret, Waiters **ret_waiters)
{
    refresh(table);
    VECTOR_FOREACH(range, &table->ranges) {
        if (uid == 0 || uid - range->first >= range->count)
            continue;

        if (monotonic_nsec() >= range->expiry && !range->lookup)
            range->lookup =
                lookup_start(table->resolver, LOOKUP_USER, range->name, take_owner, range);
        if (range->expiry == 0) {
            *ret_waiters = &table->waiters;
            return -EINPROGRESS;
        }
        if (range->owner != NO_OWNER) {
            *ret = range->owner;
            return 0;
        }
    }

    *ret = uid;
    return 0;
}
