#include "client/perf-data/locate.h"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <xxhash.h>

#include "common/base/io.h"
#include "common/base/log.h"

void locator_done(Locator *locator)
{
    VECTOR_FOREACH(file, &locator->given)
        mapped_file_unref(*file);
    VECTOR_FOREACH(file, &locator->files)
        mapped_file_unref(*file);
    vector_free(&locator->given);
    vector_free(&locator->files);
    interner_free(&locator->keys);
}

char *perf_cache_path(const FileIdentity *identity, const char *kind)
{
    _cleanup_free_ char *text = build_id_identity(identity->build_id, identity->build_id_size);
    const char *hex = strchr(text, ':') + 1, *home = getenv("HOME");

    return *hex && home ? must_asprintf("%s/.debug/.build-id/%.2s/%s/%s", home, hex, hex + 2, kind)
                        : NULL;
}

/* Reads SOURCE, to be shown as PATH. NULL unless it is ELF, with any build-id in IDENTITY. */
static MappedFile *try_file(const char *source, const char *path, const FileIdentity *identity)
{
    struct stat status;

    /* Even opening a device can have an effect. */
    if (!source || stat(source, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;

    MappedFile *file = mapped_file_new(FILE_ON_DISK, path, identity,
                                       open(source, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    mapped_file_load(file);
    if (!file->binary)
        mapped_file_unref(TAKE_PTR(file));
    return file;
}

int locator_give(Locator *locator, const char *path, Error *error)
{
    MappedFile *file = try_file(path, path, &(FileIdentity){});

    if (!file)
        return access(path, R_OK) < 0 ? error_set_errno(error, "cannot open %s: %m", path)
                                      : error_set(error, -ENOEXEC, "%s is not an ELF file", path);
    VECTOR_PUSH(&locator->given, file);
    return 0;
}

static bool was_recorded_here(const Locator *locator, bool on_this_kernel)
{
    const RecordingInfo *info = locator->facts->info;
    struct utsname here;

    uname(&here);
    return on_this_kernel ? streq(info->host, here.nodename) && streq(info->kernel, here.release)
                          : streq(info->host, here.nodename) || !*info->host;
}

static bool is_newer(const Locator *locator, const struct stat *status)
{
    return (COMPARE(status->st_mtim.tv_sec, locator->written.tv_sec)
                ?: COMPARE(status->st_mtim.tv_nsec, locator->written.tv_nsec)) > 0;
}

/* For a file without a build-id. */
static bool seems_unchanged(const Locator *locator, const char *path, uint64_t inode)
{
    struct stat status;

    return was_recorded_here(locator, false) && stat(path, &status) == 0 &&
           (inode == 0 || status.st_ino == inode) && !is_newer(locator, &status);
}

/* A newer file elsewhere may be a copy. One at the recorded path has been built again. */
static bool matches_by_name(const Locator *locator, const char *given, const char *path)
{
    struct stat status;

    if (!streq(basename(given), basename(path)) || stat(given, &status) < 0)
        return false;
    if (!is_newer(locator, &status))
        return true;
    if (is_same_file(given, path))
        return false;

    log_warning("%s is newer than the perf.data, which has no build-id to check it by; the result "
                "is wrong unless it is a copy of what ran",
                given);
    return true;
}

static const char *find_given(const Locator *locator, const char *path, const FileIdentity *wanted)
{
    size_t size = wanted->build_id_size;

    VECTOR_FOREACH(file, &locator->given)
        if (size > 0 ? (*file)->binary->build_id_size == size &&
                           memcmp((*file)->binary->build_id, wanted->build_id, size) == 0
                     : matches_by_name(locator, (*file)->path, path))
            return (*file)->path;
    return NULL;
}

static MappedFile *find_file(const Locator *locator, const char *path, const FileIdentity *identity)
{
    bool is_vdso = streq(path, "[vdso]");
    _cleanup_free_ char *cached = perf_cache_path(identity, is_vdso ? "vdso" : "elf");
    bool is_judged = identity->build_id_size > 0 || seems_unchanged(locator, path, identity->inode);

    if (is_vdso)
        return try_file(cached, path, identity)
                   ?: mapped_file_new(was_recorded_here(locator, true) ? FILE_VDSO : FILE_MEMORY,
                                      path, &(FileIdentity){}, -1);
    if (!mapping_is_of_file(path))
        return mapped_file_new(FILE_MEMORY, mapping_memory_name(path), &(FileIdentity){}, -1);

    return try_file(find_given(locator, path, identity), path, identity)
               ?: try_file(is_judged ? path : NULL, path, identity)
               ?: try_file(cached, path, identity)
               ?: mapped_file_new(FILE_ON_DISK, path, identity, -1);
}

MappedFile *locator_find(Locator *locator, const char *path, const PerfMmap *mmap)
{
    uint32_t id = intern(&locator->keys, XXH3_64bits(&mmap->identity, sizeof mmap->identity), path);

    if (id > locator->files.n) {
        FileIdentity identity = mmap->identity.build_id_size > 0
                                    ? mmap->identity
                                    : perf_facts_build_id(locator->facts, path);

        identity.inode = mmap->identity.inode;
        VECTOR_PUSH(&locator->files, find_file(locator, path, &identity));
    }
    return locator->files.items[id - 1];
}
