/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/collector/cgroups.h"

#include <sys/stat.h>

#include "common/base/io.h"
#include "daemon/collector/event-sets.h"

/* If a recording's members are in more cgroups than this, its timers go on a common ancestor. */
#define CGROUPS_MAX 8
#define FILEID_KERNFS 0xfe
#define MACHINE 0
#define ROOT_CGROUP 1

typedef VECTOR(uint64_t) CgroupIds;

/* Returns -ESTALE if the cgroup has been removed. */
static int open_cgroup(const CollectorState *collector, uint64_t id)
{
    union {
        struct file_handle handle;
        uint8_t space[sizeof(struct file_handle) + sizeof id];
    } name = { .handle = { .handle_bytes = sizeof id, .handle_type = FILEID_KERNFS } };

    memcpy(name.space + sizeof name.handle, &id, sizeof id);
    int fd = open_by_handle_at(collector->cgroup_root_fd, &name.handle, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? negative_errno() : fd;
}

/* Lists the cgroup and then its ancestors. An id is the inode number of the cgroup's directory. */
static int list_ancestors(int cgroup_fd, CgroupIds *ids)
{
    _cleanup_close_ int fd = fcntl(cgroup_fd, F_DUPFD_CLOEXEC, 0);
    struct stat first, status;

    if (fd < 0 || fstat(fd, &first) < 0)
        return negative_errno();

    status = first;
    do {
        _cleanup_close_ int child = fd;

        VECTOR_PUSH(ids, status.st_ino);
        fd = openat(child, "..", O_PATH | O_CLOEXEC);
    } while (fd >= 0 && fstat(fd, &status) == 0 && status.st_dev == first.st_dev &&
             status.st_ino != ids->items[ids->n - 1]);
    return 0;
}

/* Lists the cgroups that contain this one, from itself outwards, and then the machine. */
static int list_containers(const CollectorState *collector, uint64_t id, CgroupIds *ids)
{
    _cleanup_close_ int fd = id == MACHINE ? -1 : open_cgroup(collector, id);

    if (fd == -ESTALE)
        return fd;
    if (fd >= 0)
        list_ancestors(fd, ids);
    if (ids->n > 0 && ids->items[ids->n - 1] == ROOT_CGROUP)
        ids->n--;
    VECTOR_PUSH(ids, MACHINE);
    return 0;
}

static bool has_id(const CgroupIds *ids, uint64_t wanted)
{
    VECTOR_FOREACH(id, ids)
        if (*id == wanted)
            return true;
    return false;
}

/* A cgroup that has been removed counts as inside of any. */
static bool is_inside(const CollectorState *collector, uint64_t id, uint64_t outer)
{
    _cleanup_vector_ CgroupIds containers = {};

    return list_containers(collector, id, &containers) < 0 || has_id(&containers, outer);
}

static size_t count_outside(const CollectorState *collector, const CollectedRecording *recording,
                            uint64_t outer)
{
    size_t n = 0;

    VECTOR_FOREACH(watched, &recording->cgroups)
        n += !is_inside(collector, watched->id, outer);
    return n;
}

/* A task must be under only one of a recording's timer sets, so the new set replaces those on
 * cgroups below it. Those go first, or they would count against the account's limits. */
static int add_timers(CollectorState *collector, CollectedRecording *recording, uint64_t id, int fd)
{
    WatchedCgroup added = { .id = id };
    size_t kept = 0;

    VECTOR_FOREACH(watched, &recording->cgroups)
        if (is_inside(collector, watched->id, id))
            event_set_release(collector, watched->timers, recording);
        else
            recording->cgroups.items[kept++] = *watched;
    recording->cgroups.n = kept;

    int r = timers_acquire(collector, recording, id, fd, &added.timers);
    if (r < 0)
        return r;

    VECTOR_PUSH(&recording->cgroups, added);
    return 0;
}

static void replace_sideband(CollectorState *collector, CollectedRecording *recording,
                             EventSet *set)
{
    if (recording->old_sideband_events) {
        event_set_release(collector, recording->old_sideband_events, recording);
        recording->gaps++;
    }
    recording->old_sideband_events = TAKE_VALUE(recording->sideband_events, set);
    collector->has_old_sideband = true;
}

/* Moves every recording of processes to a new sideband set on this cgroup. RECORDING has a member
 * that the old set did not cover, so it has missed records. */
static int widen_sideband(CollectorState *collector, CollectedRecording *recording, uint64_t id,
                          int fd)
{
    EventSet *set;

    int r = sideband_acquire(collector, recording, id, fd, &set);
    if (r < 0)
        return r;

    collector->member_sideband = set;
    replace_sideband(collector, recording, set);
    recording->gaps++;
    recording_wake(recording);
    MAP_FOREACH(entry, &collector->recordings) {
        CollectedRecording *other = map_pointer(entry->value);

        if (!other->is_system_wide && other->sideband_events && other->sideband_events != set) {
            VECTOR_PUSH(&set->users, other);
            replace_sideband(collector, other, set);
        }
    }
    return 0;
}

typedef int EventOpener(CollectorState *collector, CollectedRecording *recording, uint64_t id,
                        int fd);

/* Opens events on the cgroup, or on the machine if the kernel cannot do that. */
static int open_on(CollectorState *collector, CollectedRecording *recording, uint64_t id,
                   EventOpener *opener)
{
    if (id == MACHINE)
        return opener(collector, recording, MACHINE, -1);

    _cleanup_close_ int fd = open_cgroup(collector, id);
    int r = fd < 0 ? fd : opener(collector, recording, id, fd);
    if (r != -ENOENT && r != -EBADF && r != -EINVAL && r != -ESTALE)
        return r;

    /* If the cgroup still exists, the perf_event controller is missing or mounted as version 1. */
    _cleanup_close_ int again = open_cgroup(collector, id);
    return again == -ESTALE ? 0 : opener(collector, recording, MACHINE, -1);
}

static int cover_with_sideband(CollectorState *collector, CollectedRecording *recording,
                               const CgroupIds *containers)
{
    EventSet *set = collector->member_sideband;
    const uint64_t *id = containers->items;

    if (set && has_id(containers, set->cgroup_id)) {
        if (!recording->sideband_events) {
            VECTOR_PUSH(&set->users, recording);
            recording->sideband_events = set;
        }
        return 0;
    }

    while (set && !is_inside(collector, set->cgroup_id, *id))
        id++;
    return open_on(collector, recording, *id, widen_sideband);
}

static bool has_timers_on(const CollectedRecording *recording, uint64_t id)
{
    VECTOR_FOREACH(watched, &recording->cgroups)
        if (watched->id == id)
            return true;
    return false;
}

static int cover_with_timers(CollectorState *collector, CollectedRecording *recording,
                             const CgroupIds *containers)
{
    const uint64_t *id = containers->items;

    VECTOR_FOREACH(container, containers)
        if (has_timers_on(recording, *container))
            return 0;

    while (count_outside(collector, recording, *id) >= CGROUPS_MAX)
        id++;
    return open_on(collector, recording, *id, add_timers);
}

int cgroups_follow(CollectorState *collector, CollectedRecording *recording, uint64_t cgroup_id)
{
    _cleanup_vector_ CgroupIds containers = {};

    if (has_timers_on(recording, cgroup_id) ||
        list_containers(collector, cgroup_id, &containers) < 0)
        return 0;

    int r = cover_with_sideband(collector, recording, &containers);
    if (r < 0)
        return r;
    return cover_with_timers(collector, recording, &containers);
}

int cgroup_identify(int fd, uint64_t *ret_id, uint32_t *ret_level)
{
    _cleanup_vector_ CgroupIds ids = {};

    int r = list_ancestors(fd, &ids);
    if (r < 0)
        return r;

    *ret_id = ids.items[0];
    *ret_level = (uint32_t)ids.n - 1;
    return 0;
}

int cgroups_watch(CollectorState *collector, CollectedRecording *recording, int cgroup_fd)
{
    uint64_t id = MACHINE;
    uint32_t level;

    int r = cgroup_fd < 0 ? 0 : cgroup_identify(cgroup_fd, &id, &level);
    if (r < 0)
        return r;
    r = sideband_acquire(collector, recording, id, cgroup_fd, &recording->sideband_events);
    if (r < 0)
        return r;
    return add_timers(collector, recording, id, cgroup_fd);
}

void cgroups_release_old_sideband(CollectorState *collector)
{
    MAP_FOREACH(entry, &collector->recordings) {
        CollectedRecording *recording = map_pointer(entry->value);

        event_set_release(collector, TAKE_PTR(recording->old_sideband_events), recording);
    }
}

void cgroups_release(CollectorState *collector, CollectedRecording *recording)
{
    VECTOR_FOREACH(watched, &recording->cgroups)
        event_set_release(collector, watched->timers, recording);
    vector_free(&recording->cgroups);
    event_set_release(collector, TAKE_PTR(recording->old_sideband_events), recording);
    event_set_release(collector, TAKE_PTR(recording->sideband_events), recording);
}
