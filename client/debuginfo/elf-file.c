#include "client/debuginfo/elf-file.h"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>
#include <zlib.h>

#include "common/base/io.h"
#include "common/elf/binary.h"

int open_regular_file(const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return negative_errno();

    /* The kernel's own files have no size, and some never end. */
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return -EBADF;

    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? negative_errno() : fd;
}

static void survey(ElfFile *file)
{
    size_t names = 0;
    const void *id;

    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    if (size > 0 && size <= BUILD_ID_SIZE_MAX)
        file->build_id = build_id_identity(id, size);

    elf_getshdrstrndx(file->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;

        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;

        const char *name = elf_strptr(file->elf, names, header.sh_name) ?: "";
        file->has_code |= (header.sh_flags & SHF_EXECINSTR) != 0;
        file->has_symbols |= header.sh_type == SHT_SYMTAB;
        file->has_dwarf |= streq(name, ".debug_info") || streq(name, ".zdebug_info");
        if (streq(name, ".gnu_debugdata"))
            file->packed_symbols = section;
    }
}

/* Takes over FD and ELF. */
static ElfFile *adopt(const char *path, int fd, Elf *elf)
{
    ElfFile *file = NEW(ElfFile);

    *file = (ElfFile){ must_strdup(path), fd, .elf = elf };
    if (elf_kind(elf) == ELF_K_ELF) {
        survey(file);
        return file;
    }
    elf_file_free(file);
    return NULL;
}

ElfFile *elf_file_open(const char *path)
{
    int fd = path ? open_regular_file(path) : -1;

    elf_version(EV_CURRENT);
    return fd < 0 ? NULL : adopt(path, fd, elf_begin(fd, ELF_C_READ_MMAP, NULL));
}

void elf_file_free(ElfFile *file)
{
    elf_end(file->elf);
    closep(&file->fd);
    free(file->build_id);
    free(file->path);
    free(file);
}

ElfFile *elf_file_unpack(const ElfFile *file)
{
    Elf_Data *data = elf_rawdata(file->packed_symbols, NULL);
    int fd = data && data->d_buf ? sealed_file_create("symbols", data->d_buf, data->d_size) : -1;

    return fd < 0 ? NULL : adopt(file->path, fd, dwelf_elf_begin(fd));
}

char *elf_file_identity(const ElfFile *file)
{
    char *identity = file->build_id ? must_strdup(file->build_id) : NULL;

    return identity || binary_hash_file(file->fd, &identity) == 0 ? identity : must_strdup("");
}

bool elf_file_has_identity(const ElfFile *file, const char *identity)
{
    if (file->build_id || build_id_of(identity))
        return streq(file->build_id ?: "", identity);

    _cleanup_free_ char *hash = elf_file_identity(file);
    return *hash && streq(hash, identity);
}

uint32_t elf_file_crc(const ElfFile *file)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(file->elf, &size);

    return (uint32_t)crc32_z(0, (const unsigned char *)bytes, size);
}

const char *build_id_of(const char *identity)
{
    const char *hex = startswith(identity, "build-id:");

    return hex && strlen(hex) > 2 && !hex[strspn(hex, "0123456789abcdef")] ? hex : NULL;
}
