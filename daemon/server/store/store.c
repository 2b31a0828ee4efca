/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/store/store.h"

#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "daemon/shared/control.h"

#define METADATA_SUFFIX ".json"
#define LAST_ID_NAME "last-id"
#define RESERVE_NAME "reserve"
#define RESERVE_BYTES (4 * MIB)
#define CHECKPOINT_USEC (600 * USEC_PER_SEC)
/* A write-ahead log is checkpointed at this size, unless a reader holds that up. */
#define LOG_BYTES_CHARGED MIB

typedef struct Name {
    char text[32];
} Name;

static Name name_of(uint64_t id, const char *suffix)
{
    Name name;

    snprintf(name.text, sizeof name.text, "%" PRIu64 "%s", id, suffix);
    return name;
}

static int read_metadata(const Store *store, const char *name, RecordingInfo *ret)
{
    _cleanup_free_ char *text = NULL;

    return read_file_at(store->recordings_fd, name, &text) ?: info_parse(text, ret);
}

/* Without the first flush, a power cut could leave an empty file in place of the old one. */
static int replace_file(const Store *store, const char *name, const char *text)
{
    int directory = store->recordings_fd;
    _cleanup_close_ int fd =
        openat(directory, "note.new", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

    int r = fd < 0 ? negative_errno() : write_all(fd, text, strlen(text));
    if (r < 0)
        return r;

    if (fsync(fd) < 0 || renameat(directory, "note.new", directory, name) < 0 ||
        fsync(directory) < 0)
        return negative_errno();
    return 0;
}

static int write_metadata(const Store *store, const RecordingInfo *info)
{
    _cleanup_json_ json_object *json = info_to_json(info);

    return replace_file(store, name_of(info->id, METADATA_SUFFIX).text, json_format(json));
}

static int next_id(const Store *store, uint64_t *ret)
{
    _cleanup_free_ char *text = NULL;

    int r = catalog_next_id(store->catalog, ret);
    if (r == 0 && read_file_at(store->recordings_fd, LAST_ID_NAME, &text) == 0)
        *ret = MAX(*ret, strtoull(text, NULL, 10) + 1);
    return r;
}

/* A recorder cannot make directories: its sandbox lacks the call. */
static int remove_directory(const Store *store, const char *name)
{
    _cleanup_(closedirp) DIR *directory = open_directory_at(store->recordings_fd, name);

    for (const char *entry; directory && (entry = directory_next(directory));)
        unlinkat(dirfd(directory), entry, 0);
    return unlinkat(store->recordings_fd, name, AT_REMOVEDIR) < 0 && errno != ENOENT
               ? negative_errno()
               : 0;
}

/* Adds to IDS each id that has a metadata file. Removes the empty directories that have none. */
static int list_metadata(const Store *store, Map *ids)
{
    _cleanup_(closedirp) DIR *directory = open_directory_at(store->recordings_fd, ".");

    if (!directory)
        return negative_errno();
    for (const char *name; (name = directory_next(directory));)
        if (streq(strchrnul(name, '.'), METADATA_SUFFIX))
            map_put(ids, strtoull(name, NULL, 10), 1);

    rewinddir(directory);
    for (const char *name; (name = directory_next(directory));)
        if (!strchr(name, '.') && !map_get(ids, strtoull(name, NULL, 10)))
            unlinkat(store->recordings_fd, name, AT_REMOVEDIR);
    return 0;
}

/* Repairs a catalog row that has no metadata file. If the recording's files are still there, the
 * metadata was lost and not deleted. */
static int mend(Store *store, uint64_t id)
{
    if (faccessat(store->recordings_fd, name_of(id, "").text, F_OK, 0) == 0) {
        _cleanup_(info_done) RecordingInfo info = {};

        return catalog_get(store->catalog, id, &info) ?: write_metadata(store, &info);
    }
    return catalog_remove(store->catalog, id);
}

/* A crash, or a lost or restored catalog, leaves metadata files and catalog rows out of step. */
static int reconcile(Store *store)
{
    _cleanup_(map_free) Map noted = {};
    _cleanup_vector_ RecordingIds listed = {};

    int r = list_metadata(store, &noted) ?: catalog_all_ids(store->catalog, &listed);
    VECTOR_FOREACH(id, &listed) {
        if (!map_get(&noted, *id))
            r = r ?: mend(store, *id);
        map_remove(&noted, *id);
    }

    MAP_FOREACH(entry, &noted) {
        _cleanup_(info_done) RecordingInfo info = {};
        Name name = name_of(entry->key, METADATA_SUFFIX);

        if (read_metadata(store, name.text, &info) < 0)
            log_warning("recordings/%s is damaged, so its recording is not listed; profctl can "
                        "read the file in recordings/%" PRIu64 "; then remove both",
                        name.text, entry->key);
        else
            r = r ?: catalog_put(store->catalog, &info, store_time(store));
    }
    return r;
}

static uint64_t boot_usec(void)
{
    return clock_nsec(CLOCK_BOOTTIME) / NSEC_PER_USEC;
}

uint64_t store_time(const Store *store)
{
    return store->clock.time + (boot_usec() - store->clock.since_boot);
}

static int save_clock(Store *store)
{
    uint64_t now = boot_usec();

    store->clock =
        (StoreClock){ store->clock.time + (now - store->clock.since_boot), now, realtime_usec() };
    return catalog_save_clock(store->catalog, store->clock);
}

void store_checkpoint_time(Store *store)
{
    if (boot_usec() - store->clock.since_boot >= CHECKPOINT_USEC)
        save_clock(store);
}

/* The wall clock may have been set, and the store moved to a machine that has been up for longer.
 * So only as much time counts as both clocks agree on. */
static uint64_t time_passed_since(const StoreClock *saved, const StoreClock *now)
{
    bool has_rebooted = now->since_boot < saved->since_boot;
    uint64_t up = now->since_boot - (has_rebooted ? 0 : saved->since_boot);

    return MIN(up, now->wall - MIN(now->wall, saved->wall));
}

/* Starts the store's clock, and reconciles the catalog with the metadata files. */
static int restore(Store *store)
{
    StoreClock now = { .since_boot = boot_usec(), .wall = realtime_usec() }, saved = {};
    uint64_t newest = 0;

    int r = catalog_read_clock(store->catalog, &saved);
    if (r < 0 && r != -ENOENT)
        return r;

    bool is_new = r == -ENOENT;
    now.time = is_new ? now.wall : saved.time + time_passed_since(&saved, &now);
    store->clock = now;

    r = reconcile(store) ?: catalog_latest_time(store->catalog, &newest);
    if (r < 0)
        return r;

    /* A new catalog believes the wall clock only as far as the recordings bear it out. */
    if (newest > 0 && (is_new || newest >= now.time))
        store->clock.time = newest + 1;
    return is_new ? save_clock(store) : 0;
}

/* Whoever else could write there could make us follow a link, or serve their file as another's. */
static int open_private_directory(int dir_fd, const char *path, mode_t forbidden)
{
    _cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return negative_errno();
    return status.st_uid != geteuid() || (status.st_mode & forbidden) ? -EPERM : TAKE_FD(fd);
}

static int open_directories(Store *store, const char *path, Error *error)
{
    store->root_fd = make_directories(path, 0700) ?: open_private_directory(AT_FDCWD, path, 0022);
    if (store->root_fd == -EPERM)
        return error_set(error, -EPERM,
                         "the state directory %s must be root's, and writable by nobody else",
                         path);
    if (store->root_fd < 0)
        return error_set(error, store->root_fd, "cannot create the state directory %s: %m", path);
    if (flock(store->root_fd, LOCK_EX | LOCK_NB) < 0)
        return error_set(error, -EBUSY, "another profd is using the state directory %s", path);

    store->recordings_fd = mkdirat(store->root_fd, "recordings", 0700) < 0 && errno != EEXIST
                               ? negative_errno()
                               : open_private_directory(store->root_fd, "recordings", 0077);
    if (store->recordings_fd < 0)
        return error_set(error, store->recordings_fd,
                         "cannot use %s/recordings, which must be root's with mode 0700: %m", path);
    return 0;
}

int store_open(const char *path, Store *ret, Error *error)
{
    _cleanup_(store_close) Store store = { .root_fd = -1, .recordings_fd = -1 };
    _cleanup_free_ char *catalog = must_asprintf("%s%s/catalog.db", *path == '/' ? "" : "./", path);

    int r = open_directories(&store, path, error);
    if (r < 0)
        return r;

    store_release_reserve(&store);
    r = catalog_open(catalog, &store.catalog, error);
    if (r < 0)
        return r;

    r = restore(&store) ?: catalog_finish_opening(store.catalog);
    if (r < 0)
        return error_set(error, r, "cannot build %s: %m%s", catalog,
                         r == -EBADMSG ? "; delete it, and profd rebuilds it" : "");

    *ret = (Store){ TAKE_FD(store.root_fd), TAKE_FD(store.recordings_fd), TAKE_PTR(store.catalog),
                    store.clock };
    return 0;
}

void store_close(Store *store)
{
    sqlite3_close_v2(TAKE_PTR(store->catalog));
    closep(&store->recordings_fd);
    closep(&store->root_fd);
}

static void fill_reserve(const Store *store)
{
    _cleanup_close_ int fd =
        store_free_bytes(store) < 2 * RESERVE_BYTES
            ? -1
            : openat(store->root_fd, RESERVE_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    if (fd >= 0)
        posix_fallocate(fd, 0, RESERVE_BYTES);
}

bool store_release_reserve(const Store *store)
{
    bool is_full = store_free_bytes(store) < MIB;

    if (is_full)
        unlinkat(store->root_fd, RESERVE_NAME, 0);
    return is_full;
}

int store_create(Store *store, RecordingInfo *info, uid_t writer)
{
    uint64_t id;

    fill_reserve(store);

    int r = next_id(store, &id);
    if (r < 0)
        return r;

    /* A crash can leave a directory that the catalog never heard of. */
    for (; mkdirat(store->recordings_fd, name_of(id, "").text, 0700) < 0; id++)
        if (errno != EEXIST)
            return negative_errno();

    info->id = id;
    r = fchownat(store->recordings_fd, name_of(id, "").text, writer, (gid_t)-1, 0) < 0
            ? negative_errno()
            : store_save(store, info);
    if (r < 0)
        store_delete(store, TAKE_VALUE(info->id, 0));
    return r;
}

int store_save(Store *store, const RecordingInfo *info)
{
    store_release_reserve(store);

    int noted = write_metadata(store, info);

    return catalog_put(store->catalog, info, store_time(store)) ?: noted;
}

int store_delete(Store *store, uint64_t id)
{
    uint64_t next;

    store_release_reserve(store);

    int r = remove_directory(store, name_of(id, "").text);
    if (r < 0)
        return r;
    if (next_id(store, &next) == 0 && next <= id + 1)
        replace_file(store, LAST_ID_NAME, name_of(id, "").text);
    if (unlinkat(store->recordings_fd, name_of(id, METADATA_SUFFIX).text, 0) < 0 && errno != ENOENT)
        return negative_errno();
    return catalog_remove(store->catalog, id);
}

int store_delete_unless_pinned(Store *store, uint64_t id)
{
    _cleanup_(info_done) RecordingInfo info = {};

    if (read_metadata(store, name_of(id, METADATA_SUFFIX).text, &info) == 0 && info.id == id &&
        info.is_pinned)
        return catalog_put(store->catalog, &info, store_time(store)) ?: 1;
    return store_delete(store, id);
}

int store_find_writer(const Store *store, uint64_t id, uid_t *ret)
{
    struct stat status;

    if (fstatat(store->recordings_fd, name_of(id, "").text, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return negative_errno();
    *ret = status.st_uid;
    return 0;
}

int store_open_directory(const Store *store, uint64_t id)
{
    int fd = openat(store->recordings_fd, name_of(id, "").text,
                    O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    return fd < 0 ? negative_errno() : fd;
}

int store_open_file(const Store *store, uint64_t id, const char *name)
{
    _cleanup_close_ int directory = store_open_directory(store, id);
    if (directory < 0)
        return directory;

    _cleanup_close_ int fd =
        openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return negative_errno();
    return S_ISREG(status.st_mode) && status.st_nlink == 1 ? TAKE_FD(fd) : -EBADFD;
}

void store_remove_file(const Store *store, uint64_t id, const char *name)
{
    _cleanup_close_ int directory = store_open_directory(store, id);

    if (directory >= 0)
        unlinkat(directory, name, 0);
}

uint64_t store_recording_bytes(const Store *store, uint64_t id)
{
    _cleanup_(closedirp) DIR *directory =
        open_directory_at(store->recordings_fd, name_of(id, "").text);
    uint64_t bytes = 0;
    struct stat status;

    for (const char *name; directory && (name = directory_next(directory));) {
        if (fstatat(dirfd(directory), name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            streq(name, SNAPSHOT_NAME) || streq(name, SNAPSHOT_NAME "-journal"))
            continue;

        uint64_t size = (uint64_t)status.st_size;
        bytes += streq(name, RECORDING_FILE_NAME "-wal") ? MIN(size, LOG_BYTES_CHARGED) : size;
    }
    return bytes;
}

uint64_t store_free_bytes(const Store *store)
{
    struct statvfs status;

    return fstatvfs(store->root_fd, &status) < 0 ? 0 : (uint64_t)status.f_bavail * status.f_frsize;
}

uint64_t store_capacity_bytes(const Store *store)
{
    struct statvfs status;

    return fstatvfs(store->root_fd, &status) < 0 ? 0 : (uint64_t)status.f_blocks * status.f_frsize;
}
