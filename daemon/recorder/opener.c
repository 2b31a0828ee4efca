/* A path is only a hint: the file may have been replaced, and the process may be gone along with
 * its /proc entry. So several places are tried, and a file counts only if it is the one that the
 * kernel described. No root is kept open, which would keep a build from unmounting it. */
#include "daemon/recorder/opener.h"

#include <elfutils/libdwelf.h>
#include <linux/fs.h>
#include <linux/openat2.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <xxhash.h>

#include "common/base/io.h"

#define DELETED_SUFFIX " (deleted)"
#define ANCESTORS_MAX 8
#define DESCRIPTORS_MAX 1024
#define HINTS_MAX (1U << 20)

/* Files that nothing maps are kept for the next process, up to these. */
#define IDLE_FILES_MAX 512
#define IDLE_BYTES_MAX (128 * MIB)

typedef struct CachedFile {
    MappedFile *file;
    uint64_t last_use;
} CachedFile;

typedef struct Search {
    Opener *opener;
    const char *path;
    const FileIdentity *identity;
    uint64_t key; /* a hash of those two */
    bool is_deleted;
} Search;

DEFINE_CLEANUP(Elf *, elf_end)

static bool has_build_id(int fd, const FileIdentity *identity)
{
    _cleanup_(elf_endp) Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    const void *id;

    return elf && dwelf_elf_gnu_build_id(elf, &id) == (ssize_t)identity->build_id_size &&
           memcmp(id, identity->build_id, identity->build_id_size) == 0;
}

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

static void evict(Opener *opener, uint64_t key)
{
    CachedFile *cached = map_get_pointer(&opener->files, key);

    if (cached) {
        mapped_file_unref(cached->file);
        free(cached);
        map_remove(&opener->files, key);
    }
}

static void trim_cache(Opener *opener)
{
    _cleanup_vector_ VECTOR(MapEntry) idle = {};
    uint64_t bytes = 0;

    MAP_FOREACH(entry, &opener->files) {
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
        evict(opener, idle.items[i].key);
}

static MappedFile *find_cached(Opener *opener, uint64_t key)
{
    CachedFile *cached = map_get_pointer(&opener->files, key);

    if (!cached)
        return NULL;
    cached->last_use = ++opener->uses;
    return mapped_file_ref(cached->file);
}

static MappedFile *add_cached(Opener *opener, uint64_t key, MappedFile *file)
{
    CachedFile *cached = NEW(CachedFile);

    trim_cache(opener);
    *cached = (CachedFile){ mapped_file_ref(file), ++opener->uses };
    map_put_pointer(&opener->files, key, cached);
    return file;
}

static MappedFile *find_memory(Opener *opener, const CleanRecord *record, const char *path)
{
    /* A 32-bit process has another vDSO than ours. */
    bool is_vdso = streq(path, "[vdso]") && record->mmap.start > UINT32_MAX;
    const char *name = mapping_memory_name(path);
    uint64_t key = XXH3_64bits_withSeed(name, strlen(name), is_vdso);

    return find_cached(opener, key)
               ?: add_cached(opener, key,
                             mapped_file_new(is_vdso ? FILE_VDSO : FILE_MEMORY, name,
                                             &(FileIdentity){}, -1));
}

/* Takes over PATH_FD, an O_PATH descriptor or -1. Opening a device or FIFO for real could block. */
static MappedFile *try_file(const Search *search, int path_fd)
{
    const FileIdentity *identity = search->identity;
    _cleanup_close_ int handle = path_fd;
    struct stat status;

    if (handle < 0 || fstat(handle, &status) < 0 || !S_ISREG(status.st_mode) ||
        (identity->build_id_size == 0 && status.st_ino != identity->inode))
        return NULL;

    /* An inode can be written over, and a build-id does not cover the symbol table. */
    uint64_t version[] = { status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                           status.st_ctim.tv_nsec };
    uint64_t key = XXH3_64bits_withSeed(version, sizeof version, search->key);
    MappedFile *file = find_cached(search->opener, key);

    if (!file) {
        _cleanup_free_ char *link = must_asprintf("/proc/self/fd/%d", handle);
        _cleanup_close_ int fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

        if (fd < 0 || !(identity->build_id_size > 0 ? has_build_id : has_generation)(fd, identity))
            return NULL;
        file = add_cached(search->opener, key,
                          mapped_file_new(FILE_ON_DISK, search->path, identity, TAKE_FD(fd)));
    }
    if (identity->build_id_size > 0)
        remember(&search->opener->latest, search->key, key ?: 1);
    return file;
}

static MappedFile *try_root(const Search *search, const char *root)
{
    struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
    _cleanup_close_ int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (root_fd < 0)
        return NULL;
    return try_file(search, (int)syscall(SYS_openat2, root_fd, search->path, &how, sizeof how));
}

/* A deleted file or a memfd can still be reached as the executable, or through a descriptor. */
static MappedFile *try_process(const Search *search, uint32_t tid)
{
    _cleanup_free_ char *exe = must_asprintf("/proc/%u/exe", tid);
    MappedFile *file = try_file(search, open(exe, O_PATH | O_CLOEXEC));
    if (file || !search->is_deleted)
        return file;

    _cleanup_free_ char *folder = must_asprintf("/proc/%u/fd", tid);
    _cleanup_(closedirp) DIR *descriptors = open_directory_at(AT_FDCWD, folder);
    const char *name;

    for (int i = 0;
         !file && descriptors && i < DESCRIPTORS_MAX && (name = directory_next(descriptors)); i++)
        file = try_file(search, openat(dirfd(descriptors), name, O_PATH | O_CLOEXEC));
    return file;
}

static MappedFile *try_everywhere(const Search *search, const CleanRecord *record)
{
    uint32_t task = record->tid;

    /* A process that is gone most likely had its parent's root. */
    for (int i = 0; task && i < ANCESTORS_MAX; i++) {
        _cleanup_free_ char *root = must_asprintf("/proc/%u/root", task);

        MappedFile *file = try_root(search, root) ?: i == 0 ? try_process(search, task) : NULL;
        if (file)
            return file;
        task = (uint32_t)map_get(&search->opener->parents, i == 0 ? record->pid : task);
    }
    return try_root(search, "/")
               ?: find_cached(search->opener, map_get(&search->opener->latest, search->key));
}

static MappedFile *find_file(Opener *opener, const CleanRecord *record, const char *shown_path)
{
    const FileIdentity *identity = &record->mmap.identity;
    _cleanup_free_ char *path = must_strdup(shown_path);
    size_t stem = strlen(path) - MIN(strlen(path), strlen(DELETED_SUFFIX));
    Search search = { opener, path, identity, .is_deleted = streq(path + stem, DELETED_SUFFIX) };

    if (search.is_deleted)
        path[stem] = '\0';
    search.key = XXH3_64bits_withSeed(path, strlen(path), XXH3_64bits(identity, sizeof *identity));
    return try_everywhere(&search, record) ?: mapped_file_new(FILE_ON_DISK, path, identity, -1);
}

MappedFile *opener_take(Opener *opener, const CleanView *view)
{
    const CleanRecord *record = &view->record;

    if (record->type == CLEAN_FORK && record->pid != record->parent.pid && record->parent.pid) {
        remember(&opener->parents, record->pid, record->parent.pid);
    } else if (record->type == CLEAN_EXIT && record->pid == record->tid) {
        map_remove(&opener->parents, record->pid);
    } else if (record->type == CLEAN_MMAP) {
        return (mapping_is_of_file(view->path) ? find_file : find_memory)(opener, record,
                                                                          view->path);
    }
    return NULL;
}
