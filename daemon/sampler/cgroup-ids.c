/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/cgroup-ids.h"

#include <limits.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/stream/records.h"

/* Ids are never used again, so most of a full table is of cgroups that are gone. */
#define IDS_MAX (1U << 18)
#define DEPTH_MAX 64

void cgroup_ids_learn(CgroupIds *ids, uint64_t id, const char *name, Buffer *out)
{
    if (map_get(&ids->numbers, id) > 1)
        return;

    stream_record_append_text(out, &(StreamRecord){ .type = STREAM_CGROUP }, name);
    map_put(&ids->numbers, id, ++ids->n_announced + 1);
}

static void search(CgroupIds *ids, int parent_fd, const char *entry, const char *name, int depth,
                   Buffer *out)
{
    _cleanup_(closedirp) DIR *directory = open_directory_at(parent_fd, entry);
    struct stat status;

    if (!directory || fstat(dirfd(directory), &status) < 0)
        return;

    cgroup_ids_learn(ids, status.st_ino, name, out);
    for (const struct dirent *child; depth < DEPTH_MAX && (child = readdir(directory));) {
        if (child->d_type != DT_DIR || streq(child->d_name, ".") || streq(child->d_name, ".."))
            continue;

        _cleanup_free_ char *child_name =
            must_asprintf("%s/%s", streq(name, "/") ? "" : name, child->d_name);
        if (strlen(child_name) < PATH_MAX)
            search(ids, dirfd(directory), child->d_name, child_name, depth + 1, out);
    }
}

uint32_t cgroup_ids_number(CgroupIds *ids, uint64_t id, uint64_t time, Buffer *out)
{
    if (ids->numbers.n > IDS_MAX) {
        map_free(&ids->numbers);
        ids->last_search = 0;
    }

    /* A search finds all that was there when it began. */
    if (id && !map_get(&ids->numbers, id) && time > ids->last_search) {
        ids->last_search = monotonic_nsec();
        search(ids, ids->scope_fd, ".", ids->scope_name, 0, out);
    }

    uint64_t entry = map_get(&ids->numbers, id);
    if (!entry)
        map_put(&ids->numbers, id, entry = 1);
    return (uint32_t)entry - 1;
}
