/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A path is only a hint: the file may have been replaced, and the process may be gone along with
 * its /proc entry. So several places are tried, and a file counts only if it is the one that the
 * kernel reported. No root is kept open, which would keep a build from unmounting it.
 *
 * An inode's number does not tell whether the file was written over. So a file names only the
 * samples that are later than its last change. */
#include "daemon/recorder/finder.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <xxhash.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/process.h"
#include "common/elf/file-hash.h"
#include "daemon/recorder/opener-client.h"

#define ANCESTORS_MAX 8

#define UNVERIFIED_MAX 256
#define HINTS_MAX (1U << 20)

/* overlayfs may put the number of a layer into the other bits of st_ino. */
#define INODE_BITS_MASK ((UINT64_C(1) << 48) - 1)

/* Linux's headers have this since 6.10. */
#ifndef BCACHEFS_SUPER_MAGIC
#define BCACHEFS_SUPER_MAGIC 0xca451a4e
#endif

/* A file system that keeps whole seconds may keep only every second one, as FAT does. */
#define COARSE_TICK_NSEC ((int64_t)(2 * NSEC_PER_SEC))

/* Less than this is the noise of reading two clocks. */
#define CLOCK_STEP_NSEC ((int64_t)NSEC_PER_MSEC)

/* Files that nothing maps are kept for the next process, up to these. */
#define IDLE_FILES_MAX 512
#define IDLE_BYTES_MAX (128 * MIB)

typedef struct CachedFile {
    MappedFile *file;
    uint64_t last_use;
    int64_t seen_nsec; /* the file was still this version at that time */
} CachedFile;

typedef struct FileSearch {
    Finder *finder;
    const char *path;
    const FileIdentity *identity;
    uint32_t uid;
    uint64_t key;        /* a hash of those three */
    uint32_t tid;        /* the thread that mapped the file */
    int64_t time;        /* when it mapped the file */
    int64_t began;       /* when the search did */
    uint32_t program_of; /* the pid that has just executed the file, or zero */
    bool is_deleted, is_data;
    bool takes_copied_up; /* a file on overlayfs need not have the reported inode number */
} FileSearch;

static bool has_generation(int fd, const FileIdentity *identity)
{
    long generation = 0;

    /* An inode's number is soon used again, but not every file system can tell. */
    return identity->generation == 0 || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
           (uint32_t)generation == identity->generation;
}

/* For the maps that only help a search, and so may forget. */
static void remember(Map *hints, uint64_t key, uint64_t value)
{
    if (hints->n == HINTS_MAX)
        map_free(hints);
    map_put(hints, key, value);
}

static int compare_most_recent_first(const void *left, const void *right)
{
    const CachedFile *a = map_pointer(((const MapEntry *)left)->value);
    const CachedFile *b = map_pointer(((const MapEntry *)right)->value);

    return COMPARE(b->last_use, a->last_use);
}

static void evict(Finder *finder, uint64_t key)
{
    CachedFile *cached = map_get_pointer(&finder->files, key);

    if (cached) {
        mapped_file_unref(cached->file);
        free(cached);
        map_remove(&finder->files, key);
    }
}

static void trim_cache(Finder *finder)
{
    _cleanup_vector_ VECTOR(MapEntry) idle = {};
    uint64_t bytes = 0;

    MAP_FOREACH(entry, &finder->files) {
        const CachedFile *cached = map_pointer(entry->value);
        if (cached->file->references == 1) {
            VECTOR_PUSH(&idle, *entry);
            bytes += cached->file->memory;
        }
    }
    if (idle.n <= IDLE_FILES_MAX && bytes <= IDLE_BYTES_MAX)
        return;

    VECTOR_SORT(&idle, compare_most_recent_first);
    for (size_t i = idle.n / 2; i < idle.n; i++)
        evict(finder, idle.items[i].key);
}

static MappedFile *use_cached(Finder *finder, CachedFile *cached)
{
    cached->last_use = ++finder->uses;
    return mapped_file_ref(cached->file);
}

/* Takes over FILE. */
static CachedFile *add_cached(Finder *finder, uint64_t key, MappedFile *file)
{
    CachedFile *cached = NEW(CachedFile);

    trim_cache(finder);
    cached->file = file;
    map_put_pointer(&finder->files, key, cached);
    return cached;
}

static MappedFile *find_memory(Finder *finder, const StreamRecord *record, const char *path)
{
    /* A 32-bit process has another vDSO than ours. */
    bool is_vdso = streq(path, "[vdso]") && record->mmap.start > UINT32_MAX;
    const char *name = mapping_memory_name(path);
    uint64_t key = XXH3_64bits_withSeed(name, strlen(name), is_vdso);
    CachedFile *cached = map_get_pointer(&finder->files, key);

    if (!cached)
        cached = add_cached(
            finder, key,
            mapped_file_new(is_vdso ? FILE_VDSO : FILE_MEMORY, name, &(FileIdentity){}, -1));
    return use_cached(finder, cached);
}

static ClockReading read_clocks(const Finder *finder)
{
    struct timespec tick = { .tv_nsec = 10 * NSEC_PER_MSEC };
    ClockReading now;

    if (finder->read_clocks)
        return finder->read_clocks();

    /* In this order, a delay between the two makes files seem newer, which is the safe side. */
    now.realtime = (int64_t)clock_nsec(CLOCK_REALTIME);
    now.monotonic = (int64_t)monotonic_nsec();
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    now.tick = timespec_nsec(tick);
    return now;
}

/* TIME is the current record's. */
static ClockReading follow_clocks(Finder *finder, int64_t time)
{
    ClockReading now = read_clocks(finder);
    int64_t offset = now.realtime - now.monotonic;

    if (time >= finder->step_nsec)
        finder->lowest_offset = finder->offset;
    if (offset > finder->offset + CLOCK_STEP_NSEC)
        finder->step_nsec = now.monotonic;
    finder->lowest_offset = MIN(finder->lowest_offset, offset);
    finder->offset = offset;
    return now;
}

/* When a file last changed, by the records' clock. */
typedef struct LastChange {
    int64_t latest;   /* it was not after this */
    bool is_recent;   /* another change now could leave the same time stamps */
    bool is_later;    /* it is stamped later than the mapping */
    bool is_modified; /* so are its contents */
} LastChange;

static LastChange find_last_change(const FileSearch *search, const struct stat *status)
{
    Finder *finder = search->finder;
    ClockReading now = follow_clocks(finder, search->time);
    int64_t lag = status->st_ctim.tv_nsec == 0 ? COARSE_TICK_NSEC : now.tick;
    int64_t changed = timespec_nsec(status->st_ctim);
    int64_t modified = MIN(timespec_nsec(status->st_mtim), changed);

    /* Anyone can set the mtime back, but only the mtime is left alone by an unlink. */
    int64_t stamp = status->st_nlink == 0 ? modified : changed;

    /* A stamp in the future is from another clock, but the file is as it is from now on. */
    return (LastChange){ .latest = MIN(stamp - finder->lowest_offset, now.monotonic) + lag,
                         .is_recent = llabs(stamp - finder->offset - now.monotonic) < lag,
                         .is_later = stamp - finder->lowest_offset > search->time,
                         .is_modified = modified - finder->lowest_offset > search->time };
}

/* Returns a descriptor, or a negative errno. */
static int open_place(const FileSearch *search, const MappedPath *where)
{
    if (search->finder->has_opener)
        return opener_ask(&(OpenerRequest){ .uid = search->uid, .where = *where });
    return mapped_path_open(where);
}

static int open_executable(const FileSearch *search)
{
    return open_place(search, &(MappedPath){ PLACE_EXECUTABLE, .task = search->tid });
}

/* The kernel lets nobody write to a program while it runs. */
static bool is_still_running(const FileSearch *search, const struct stat *status)
{
    _cleanup_close_ int fd = open_executable(search);
    struct stat running;

    return fd >= 0 && fstat(fd, &running) == 0 && running.st_dev == status->st_dev &&
           running.st_ino == status->st_ino;
}

/* The opener's descriptors are readable already, and we could not open them again. */
static int open_for_reading(const FileSearch *search, int handle)
{
    _cleanup_free_ char *link = must_asprintf("/proc/self/fd/%d", handle);

    return search->finder->has_opener ? fcntl(handle, F_DUPFD_CLOEXEC, 0)
                                      : open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* Stands for a path and the version of the file there. */
static uint64_t hash_version(const FileSearch *search, const struct stat *status)
{
    uint64_t version[] = { status->st_dev, status->st_ino, status->st_size, status->st_ctim.tv_sec,
                           status->st_ctim.tv_nsec };

    return XXH3_64bits_withSeed(search->path, strlen(search->path),
                                XXH3_64bits(version, sizeof version))
               ?: 1;
}

/* Returns a readable descriptor, or -1 unless the inode has the generation that is wanted. */
static int open_matching(const FileSearch *search, int handle)
{
    _cleanup_close_ int fd = open_for_reading(search, handle);

    return fd >= 0 && has_generation(fd, search->identity) ? TAKE_FD(fd) : -1;
}

static MappedFile *new_file(const FileSearch *search, int fd, const struct stat *status,
                            int64_t valid_from)
{
    MappedFile *file = mapped_file_new(FILE_ON_DISK, search->path, search->identity, fd);

    file->status = *status;
    file->valid_from_nsec = (uint64_t)MAX(valid_from, 0);
    return file;
}

static MappedFile *open_cached(const FileSearch *search, int handle, const struct stat *status,
                               int64_t valid_from)
{
    Finder *finder = search->finder;
    uint64_t key = hash_version(search, status);
    CachedFile *cached = map_get_pointer(&finder->files, key);

    if (!cached || map_get(&finder->latest, search->key) != key) {
        _cleanup_close_ int fd = open_matching(search, handle);
        if (fd < 0)
            return NULL;

        cached =
            cached ?: add_cached(finder, key, new_file(search, TAKE_FD(fd), status, valid_from));
        remember(&finder->latest, search->key, key);
    }
    cached->seen_nsec = search->began;
    return use_cached(finder, cached);
}

/* For a file that was changed about when it was mapped, such as a program fresh from the linker.
 * Its time stamps may not show a further change, so it is read at once, for this mapping alone. */
static MappedFile *read_uncached(const FileSearch *search, int handle, const struct stat *status,
                                 const LastChange *change)
{
    int fd = open_matching(search, handle);
    if (fd < 0)
        return NULL;

    map_remove(&search->finder->latest, search->key);

    MappedFile *file = new_file(search, fd, status, change->latest);
    mapped_file_load(file);
    if (!change->is_modified && is_still_running(search, status)) {
        file->valid_from_nsec = 0;
        return file;
    }

    /* Whatever maps the file after this time has what was read. */
    uint64_t now = (uint64_t)read_clocks(search->finder).monotonic;
    file->valid_from_nsec = MIN(file->valid_from_nsec, now);
    if (search->program_of && search->finder->unverified.n < UNVERIFIED_MAX)
        map_put_pointer(&search->finder->unverified, search->program_of, mapped_file_ref(file));
    return file;
}

static bool has_inode(const FileSearch *search, const struct stat *status)
{
    return ((status->st_ino ^ search->identity->inode) & INODE_BITS_MASK) == 0;
}

/* On these file systems, stat() and the record of a mapping can give different devices. */
static bool has_several_devices(long type)
{
    return type == OVERLAYFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC ||
           type == BCACHEFS_SUPER_MAGIC;
}

static bool may_be_mapped_file(const FileSearch *search, int handle, const struct stat *status)
{
    const FileIdentity *identity = search->identity;
    struct statfs file_system;

    if (has_inode(search, status) && (identity->device == 0 || identity->device == status->st_dev))
        return true;
    if (fstatfs(handle, &file_system) < 0 || !has_several_devices(file_system.f_type))
        return false;
    if (has_inode(search, status))
        return true;

    /* A file that overlayfs has copied up keeps its st_ino, but older kernels report the inode of
     * the copy. That has a generation, which overlayfs's own inodes lack. */
    return search->takes_copied_up && file_system.f_type == OVERLAYFS_SUPER_MAGIC &&
           identity->generation != 0 && !find_last_change(search, status).is_later;
}

/* Takes over PATH_FD, which may be an error. Opening a device or FIFO for real could block. */
static MappedFile *try_file(const FileSearch *search, int path_fd)
{
    _cleanup_close_ int handle = path_fd;
    struct stat status;

    if (handle < 0 || fstat(handle, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    if (!may_be_mapped_file(search, handle, &status))
        return NULL;

    LastChange change = find_last_change(search, &status);
    bool may_be_unchanged =
        !change.is_later || (!change.is_modified && is_still_running(search, &status));
    if (change.is_recent || (change.latest > search->time && may_be_unchanged))
        return read_uncached(search, handle, &status, &change);
    return open_cached(search, handle, &status, change.latest);
}

static MappedFile *try_place(FileSearch *search, FilePlace place, uint32_t task)
{
    MappedPath where = { place, .task = task };

    if (snprintf(where.path, sizeof where.path, "%s", search->path) >= PATH_MAX)
        return NULL;

    int fd = open_place(search, &where);
    search->is_data |= fd == -ENOEXEC;
    return try_file(search, fd);
}

/* A memfd has no other name, and its inode number may be that of a file on disk. */
static bool descriptor_has_inode(const FileSearch *search, int directory_fd, const char *name)
{
    struct stat status;

    return !startswith(search->path, "/memfd:") && fstatat(directory_fd, name, &status, 0) == 0 &&
           has_inode(search, &status);
}

/* Tries each descriptor that has the file's name or inode number. No other file is opened: that
 * would break a lease that the program holds on it, and so kill the program with SIGIO. */
static MappedFile *try_descriptors(const FileSearch *search)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%u/fd", search->tid);
    _cleanup_(closedirp) DIR *directory = open_directory_at(AT_FDCWD, path);
    MappedFile *file = NULL;

    for (int i = 0; directory && !file && i < SEARCHED_DESCRIPTORS_MAX; i++) {
        const char *name = directory_next(directory);
        if (!name)
            break;
        if (descriptor_is_for_deleted_path(dirfd(directory), name, search->path) ||
            descriptor_has_inode(search, dirfd(directory), name))
            file = try_file(search, openat(dirfd(directory), name, O_PATH | O_CLOEXEC));
    }
    return file;
}

/* A deleted file or a memfd can still be reached as the executable, or through a descriptor. */
static MappedFile *try_process(FileSearch *search)
{
    MappedFile *file = try_file(search, open_executable(search));

    if (file || !search->is_deleted)
        return file;
    /* One request for each descriptor would let any user stall a system-wide recording. */
    if (search->finder->has_opener)
        return try_place(search, PLACE_DESCRIPTORS, search->tid);
    return try_descriptors(search);
}

/* Returns the version of the file that was last found for this user, path and inode, if it was
 * unchanged from before the mapping until after it. Snapshots of a file system share inode numbers,
 * so the device must be one that tells them apart. */
static MappedFile *try_latest(const FileSearch *search)
{
    Finder *finder = search->finder;
    CachedFile *cached = map_get_pointer(&finder->files, map_get(&finder->latest, search->key));

    if (!cached || cached->file->status.st_dev != search->identity->device)
        return NULL;
    if (search->time > cached->seen_nsec || (uint64_t)search->time < cached->file->valid_from_nsec)
        return NULL;
    return use_cached(finder, cached);
}

static MappedFile *try_everywhere(FileSearch *search, const StreamRecord *record)
{
    uint32_t task = record->tid;

    /* Records come in batches, so one look at a file serves for many mappings. */
    MappedFile *file = try_latest(search);
    if (file)
        return file;

    /* A process that is gone most likely had its parent's root. */
    search->began = read_clocks(search->finder).monotonic;
    for (int i = 0; !file && task && i < ANCESTORS_MAX; i++) {
        file = try_place(search, PLACE_ROOT, task);
        if (!file && i == 0)
            file = try_process(search);
        task = (uint32_t)map_get(&search->finder->parents, i == 0 ? record->pid : task);
    }
    if (!file)
        file = try_place(search, PLACE_ROOT, 0);
    if (file || search->is_deleted)
        return file;

    search->takes_copied_up = true;
    return try_place(search, PLACE_ROOT, record->tid);
}

static MappedFile *find_file(Finder *finder, const StreamRecord *record, const char *shown_path)
{
    const FileIdentity *identity = &record->mmap.identity;
    _cleanup_free_ char *path = must_strdup(shown_path);
    size_t stem = strlen(path) - MIN(strlen(path), strlen(DELETED_SUFFIX));
    FileSearch search = { finder,
                          path,
                          identity,
                          record->origin.uid,
                          .tid = record->tid,
                          .time = (int64_t)record->time,
                          .is_deleted = streq(path + stem, DELETED_SUFFIX) };

    /* An exec maps the program first. */
    if (map_get(&finder->starting, record->pid))
        search.program_of = record->pid;
    map_remove(&finder->starting, record->pid);

    if (search.is_deleted)
        path[stem] = '\0';
    search.key = file_hash(path, identity, search.uid);

    MappedFile *file = try_everywhere(&search, record);
    if (!file) {
        file = mapped_file_new(FILE_ON_DISK, path, identity, -1);
        file->is_data = search.is_data;
    }
    return file;
}

/* A program that was still running when its file was known to be valid has been so all along. */
static void follow_program(Finder *finder, const StreamRecord *record)
{
    MappedFile *file = map_get_pointer(&finder->unverified, record->pid);
    bool is_from_kernel = record->type == STREAM_SAMPLE || record->type == STREAM_MMAP ||
                          record->type == STREAM_EXIT || record->type == STREAM_EXEC;
    bool has_ended = record->type == STREAM_EXEC || record->type == STREAM_FORGET ||
                     (record->type == STREAM_EXIT && record->pid == record->tid);

    if (file && is_from_kernel && record->time >= file->valid_from_nsec)
        file->valid_from_nsec = 0;
    if (file && (has_ended || file->valid_from_nsec == 0)) {
        map_remove(&finder->unverified, record->pid);
        mapped_file_unref(file);
    }

    if (record->type == STREAM_EXEC)
        remember(&finder->starting, record->pid, true);
    else if (has_ended)
        map_remove(&finder->starting, record->pid);
}

void finder_start(Finder *finder)
{
    ClockReading now = read_clocks(finder);

    finder->offset = finder->lowest_offset = now.realtime - now.monotonic;
}

void finder_done(Finder *finder)
{
    MAP_FOREACH(entry, &finder->files) {
        CachedFile *cached = map_pointer(entry->value);

        mapped_file_unref(cached->file);
        free(cached);
    }
    MAP_FOREACH(entry, &finder->unverified)
        mapped_file_unref(map_pointer(entry->value));
    map_free(&finder->unverified);
    map_free(&finder->starting);
    map_free(&finder->files);
    map_free(&finder->latest);
    map_free(&finder->parents);
}

MappedFile *finder_take(Finder *finder, const StreamView *view)
{
    const StreamRecord *record = &view->record;

    follow_program(finder, record);
    if (record->type == STREAM_FORK && record->pid != record->parent.pid && record->parent.pid) {
        remember(&finder->parents, record->pid, record->parent.pid);
    } else if (record->type == STREAM_FOUND_PROCESS && record->parent_pid) {
        remember(&finder->parents, record->pid, record->parent_pid);
    } else if (record->type == STREAM_FORGET ||
               (record->type == STREAM_EXIT && record->pid == record->tid)) {
        map_remove(&finder->parents, record->pid);
    } else if (record->type == STREAM_PROGRESS) {
        follow_clocks(finder, (int64_t)record->time);
    } else if (record->type == STREAM_MMAP) {
        return (mapping_is_of_file(view->path) ? find_file : find_memory)(finder, record,
                                                                          view->path);
    }
    return NULL;
}
