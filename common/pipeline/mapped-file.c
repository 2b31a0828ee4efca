#include "common/pipeline/mapped-file.h"

#include <sys/auxv.h>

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

void mapped_file_unref(MappedFile *file)
{
    if (--file->references > 0)
        return;

    closep(&file->fd);
    binary_freep(&file->binary);
    free(file->path);
    free(file);
}

/* Every 64-bit process has the same one, so ours will do. libelf wants an image it can write to. */
static void load_vdso(MappedFile *file)
{
    static _Alignas(Elf64_Ehdr) uint8_t image[64 * KIB];
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    size_t size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;

    if (size > 0 && size <= sizeof image)
        binary_from_memory(memcpy(image, header, size), size, &file->binary);
}

void mapped_file_load(MappedFile *file)
{
    if (file->kind == FILE_VDSO && !file->binary)
        load_vdso(file);
    if (file->fd < 0)
        return;

    file->is_data = binary_read(file->fd, &file->binary) == -ENOEXEC;
    closep(&file->fd);

    /* It may have been overwritten since it was opened. */
    size_t size = file->identity.build_id_size;
    if (file->binary && size > 0 &&
        (file->binary->build_id_size != size ||
         memcmp(file->binary->build_id, file->identity.build_id, size) != 0))
        binary_free(TAKE_PTR(file->binary));

    file->memory = file->binary ? file->binary->memory : 0;
}
