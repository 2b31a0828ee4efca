/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/unwind/mapped-file.h"

#include <sys/auxv.h>

#include "common/base/clock.h"
#include "common/base/io.h"

MappedFile *mapped_file_new(FileKind kind, const char *path, const FileIdentity *identity, int fd)
{
    MappedFile *file = NEW(MappedFile);

    file->references = 1;
    file->kind = kind;
    file->path = must_strdup(path);
    file->identity = *identity;
    file->fd = fd;
    return file;
}

MappedFile *mapped_file_ref(MappedFile *file)
{
    file->references++;
    return file;
}

static void drop_binary(MappedFile *file)
{
    if (file->binary)
        binary_free(TAKE_PTR(file->binary));
    free(TAKE_PTR(file->runtime));
}

void mapped_file_unref(MappedFile *file)
{
    if (--file->references > 0)
        return;

    if (file->predecessor)
        mapped_file_unref(file->predecessor);
    closep(&file->fd);
    drop_binary(file);
    free(file->path);
    free(file);
}

/* Every 64-bit process has the same vDSO, so ours will do. libelf wants an image that it can write
 * to. */
static void load_vdso(MappedFile *file)
{
    static _Alignas(Elf64_Ehdr) uint8_t image[64 * KIB];
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    size_t size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;

    if (size > 0 && size <= sizeof image)
        binary_from_memory(memcpy(image, header, size), size, &file->binary);
}

/* A file can wait to be read for as long as the recorder lags. */
static void check_status(MappedFile *file)
{
    const struct stat *before = &file->status;
    struct stat now;

    if (fstat(file->fd, &now) < 0 || now.st_size != before->st_size ||
        timespec_nsec(now.st_mtim) != timespec_nsec(before->st_mtim)) {
        drop_binary(file);
    } else if (timespec_nsec(now.st_ctim) != timespec_nsec(before->st_ctim) &&
               now.st_nlink == before->st_nlink) {
        /* The file was renamed, say, or written over by a copy that preserves timestamps. */
        file->valid_from_nsec = monotonic_nsec();
    }
}

/* A program that is being copied over is empty at first, and then incomplete. Neither is data. */
static bool holds_data(const MappedFile *file)
{
    char magic[SELFMAG];

    return file->identity.build_id_size == 0 && pread(file->fd, magic, SELFMAG, 0) == SELFMAG &&
           memcmp(magic, ELFMAG, SELFMAG) != 0;
}

void mapped_file_load(MappedFile *file)
{
    if (file->kind == FILE_VDSO && !file->binary)
        load_vdso(file);
    if (file->fd < 0)
        return;

    file->is_data = binary_read(file->fd, &file->binary) == -ENOEXEC && holds_data(file);
    if (file->binary) {
        file->runtime = runtime_detect(file->binary);
        binary_forget_file(file->binary);
    }
    if (file->status.st_mode)
        check_status(file);
    closep(&file->fd);

    /* A build-id shows by itself whether the file was overwritten since it was opened. */
    size_t size = file->identity.build_id_size;
    if (file->binary && size > 0 &&
        (file->binary->build_id_size != size ||
         memcmp(file->binary->build_id, file->identity.build_id, size) != 0))
        drop_binary(file);

    file->memory = file->binary ? file->binary->memory : 0;
}

MappedFile *mapped_file_at(MappedFile *file, uint64_t time_nsec)
{
    if (!file || !file->binary || time_nsec >= file->valid_from_nsec)
        return file;

    if (!file->predecessor)
        file->predecessor = mapped_file_new(FILE_ON_DISK, file->path, &(FileIdentity){}, -1);
    return file->predecessor;
}
