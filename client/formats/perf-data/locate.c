/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/perf-data/locate.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <xxhash.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"

/* A perf.data that is this much older than its records was copied over an earlier one. */
#define PERF_OVERHEAD_NSEC_MAX ((int64_t)(60 * NSEC_PER_SEC))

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

int locator_add_file(Locator *locator, const char *path, Error *error)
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
    const RecordingInfo *info = locator->metadata->info;
    struct utsname here;

    uname(&here);
    return on_this_kernel ? streq(info->host, here.nodename) && streq(info->kernel, here.release)
                          : streq(info->host, here.nodename) || !*info->host;
}

static bool is_newer(const Locator *locator, struct timespec stamp)
{
    return timespec_nsec(stamp) > timespec_nsec(locator->input->written);
}

/* Fails unless PATH is as it was when perf ended. Unlike the mtime, the ctime cannot be set back.
 */
static bool stat_final(const Locator *locator, const char *path, struct stat *ret)
{
    return was_recorded_here(locator, false) && stat(path, ret) == 0 &&
           !is_newer(locator, ret->st_ctim);
}

/* For a file without a build-id. */
static bool seems_unchanged(const Locator *locator, const char *path, uint64_t inode)
{
    struct stat status;

    return stat_final(locator, path, &status) && (inode == 0 || status.st_ino == inode);
}

/* perf reads the build-ids that it lists when it ends, from whichever file has the path then. */
static bool was_replaced(const Locator *locator, const char *path, const FileIdentity *mapped)
{
    struct stat status;
    uint64_t final_inode = stat_final(locator, path, &status) ? status.st_ino : 0;

    return mapped->inode > 0 &&
           !file_versions_is_final(&locator->survey->versions, path, mapped, final_inode);
}

/* When the first record was made, in nanoseconds since 1970. */
typedef struct StartBounds {
    int64_t earliest, latest;
} StartBounds;

/* perf creates its file before the first record, and writes to it after the last. */
static StartBounds find_start(const Locator *locator)
{
    const PerfMetadata *metadata = locator->metadata;
    const PerfInput *input = locator->input;
    const PerfSurvey *survey = locator->survey;

    if (metadata->reference_realtime > 0) {
        uint64_t start =
            metadata->reference_realtime + survey->first_time - metadata->reference_time;
        int64_t exact = (int64_t)MIN(start, INT64_MAX / 2);

        return (StartBounds){ exact, exact };
    }

    uint64_t length = MIN(survey->last_time - survey->first_time, INT64_MAX / 4);
    int64_t latest = timespec_nsec(input->written) - (int64_t)length;
    int64_t created = timespec_nsec(input->created);
    bool is_perfs_own =
        !metadata->is_stream && created <= latest && latest - created < PERF_OVERHEAD_NSEC_MAX;

    return (StartBounds){ is_perfs_own ? created : latest, latest };
}

/* A new file often gets the number of the inode that it replaces, but has another generation. */
static bool is_mapped_file(const char *path, const struct stat *status, const FileIdentity *mapped)
{
    if (status->st_ino != mapped->inode || !S_ISREG(status->st_mode))
        return false;

    _cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    long generation = 0;

    return mapped->generation == 0 || ioctl(fd, FS_IOC_GETVERSION, &generation) < 0 ||
           (uint32_t)generation == mapped->generation;
}

/* A file that was changed while perf ran names only the later samples. That holds even if the
 * perf.data lists a build-id for the path, since perf reads those when it ends. */
static uint64_t find_valid_from(const Locator *locator, const char *path,
                                const FileIdentity *mapped, bool is_listed)
{
    StartBounds start = find_start(locator);
    struct stat status;

    if (!stat_final(locator, path, &status))
        return 0;

    /* perf changes the ctime itself when it ends, by linking the listed files into its cache. */
    int64_t changed = timespec_nsec(status.st_ctim);
    if (is_listed && is_mapped_file(path, &status, mapped))
        changed = MIN(changed, timespec_nsec(status.st_mtim));

    /* A build links most programs just before it runs them, so a listed build-id is doubted only
     * for the samples that are surely older than the change. */
    int64_t time = changed - (is_listed ? start.latest : start.earliest);
    return (uint64_t)MAX(time, 0);
}

/* A newer file elsewhere may be a copy. One at the recorded path has been built again. */
static bool matches_by_name(const Locator *locator, const char *given, const char *path)
{
    struct stat status;

    if (!streq(basename(given), basename(path)) || stat(given, &status) < 0)
        return false;
    if (!is_newer(locator, status.st_mtim))
        return true;
    if (is_same_file(given, path))
        return false;

    log_warning("%s is newer than the perf.data, which has no build-id to check it by; the result "
                "is wrong unless it is a copy of what ran",
                given);
    return true;
}

/* The page size of the machine that made the recording is not known. */
static bool segment_fits(const GElf_Phdr *segment, const PerfMmap *first, uint64_t mapped_end)
{
    for (uint64_t page = 4 * KIB; page <= 64 * KIB; page *= 4) {
        uint64_t end = round_up(segment->p_offset + segment->p_memsz, page);

        /* A loader first maps the length of the whole file, which may be executable too. */
        if (mapped_end == end || (first->offset == 0 && mapped_end > end))
            return true;
    }
    return false;
}

/* The size of the code tells most builds of one name apart, such as a bootstrap's stages. */
static bool code_fits(const Binary *binary, const PerfMmap *first, uint64_t mapped_end)
{
    VECTOR_FOREACH(segment, &binary->program_headers)
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            segment_fits(segment, first, mapped_end))
            return true;
    return false;
}

static const char *find_given(const Locator *locator, const char *path, const PerfMmap *mmap,
                              const FileIdentity *wanted)
{
    size_t size = wanted->build_id_size;

    VECTOR_FOREACH(one, &locator->given) {
        const MappedFile *file = *one;

        if (size > 0 && file->binary->build_id_size == size &&
            memcmp(file->binary->build_id, wanted->build_id, size) == 0)
            return file->path;
        if (size > 0 || !matches_by_name(locator, file->path, path))
            continue;
        if (code_fits(file->binary, mmap, perf_survey_code_end(locator->survey, path, mmap)))
            return file->path;
        log_warning("%s is not the %s that ran, whose code has another size or offset", file->path,
                    path);
    }
    return NULL;
}

static MappedFile *find_file(const Locator *locator, const char *path, const PerfMmap *mmap)
{
    const FileIdentity *mapped = &mmap->identity;
    FileIdentity identity =
        mapped->build_id_size > 0 ? *mapped : perf_metadata_build_id(locator->metadata, path);
    bool is_vdso = streq(path, "[vdso]"), has_build_id = identity.build_id_size > 0;
    _cleanup_free_ char *cached = perf_cache_path(&identity, is_vdso ? "vdso" : "elf");

    if (is_vdso)
        return try_file(cached, path, &identity)
                   ?: mapped_file_new(was_recorded_here(locator, true) ? FILE_VDSO : FILE_MEMORY,
                                      path, &(FileIdentity){}, -1);
    if (!mapping_is_of_file(path))
        return mapped_file_new(FILE_MEMORY, mapping_memory_name(path), &(FileIdentity){}, -1);
    if (has_build_id && was_replaced(locator, path, mapped))
        return mapped_file_new(FILE_ON_DISK, path, &(FileIdentity){}, -1);

    MappedFile *file = try_file(find_given(locator, path, mmap, &identity), path, &identity);
    if (file && !has_build_id)
        return file;

    if (!file && (has_build_id || seems_unchanged(locator, path, mapped->inode)))
        file = try_file(path, path, &identity) ?: try_file(cached, path, &identity);
    if (!file)
        return mapped_file_new(FILE_ON_DISK, path, &identity, -1);

    /* Without an inode the record is not the kernel's, and its times may be made up. */
    if (mapped->inode > 0)
        file->valid_from_nsec = find_valid_from(locator, path, mapped, has_build_id);
    return file;
}

MappedFile *locator_find(Locator *locator, const char *path, const PerfMmap *mmap)
{
    uint32_t id = intern(&locator->keys, XXH3_64bits(&mmap->identity, sizeof mmap->identity), path);

    if (id > locator->files.n)
        VECTOR_PUSH(&locator->files, find_file(locator, path, mmap));
    return locator->files.items[id - 1];
}
