/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/elf/binary.h"
#include "common/base/io.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define PROGRAM_HEADERS_MAX 1024

static char *format_identity(const char *scheme, const uint8_t *bytes, size_t size)
{
    char hex[2 * BUILD_ID_SIZE_MAX + 1] = "";

    for (size_t i = 0; i < size; i++)
        sprintf(hex + 2 * i, "%02x", bytes[i]);
    return must_asprintf("%s:%s", scheme, hex);
}

char *build_id_identity(const uint8_t *id, size_t size)
{
    return format_identity("build-id", id, size);
}

const char *build_id_of(const char *identity)
{
    const char *hex = startswith(identity, "build-id:");

    return hex && strlen(hex) > 2 && !hex[strspn(hex, "0123456789abcdef")] ? hex : NULL;
}

static char *format_hash(XXH128_hash_t hash)
{
    XXH128_canonical_t canonical;

    XXH128_canonicalFromHash(&canonical, hash);
    return format_identity("xxh128", canonical.digest, sizeof canonical.digest);
}

DEFINE_CLEANUP(XXH3_state_t *, XXH3_freeState)

static int hash_file(int fd, char **ret)
{
    _cleanup_(XXH3_freeStatep) XXH3_state_t *state = MUST(XXH3_createState());
    char chunk[64 * KIB];
    ssize_t n;

    XXH3_128bits_reset(state);
    for (off_t offset = 0; (n = pread(fd, chunk, sizeof chunk, offset)) > 0; offset += n)
        XXH3_128bits_update(state, chunk, n);
    if (n < 0)
        return negative_errno();

    *ret = format_hash(XXH3_128bits_digest(state));
    return 0;
}

static Binary *binary_new(void)
{
    Binary *binary = NEW(Binary);

    binary->fd = -1;
    return binary;
}

static int read_headers(Binary *binary)
{
    size_t n;

    if (!binary->elf || !gelf_getehdr(binary->elf, &binary->header) ||
        elf_getphdrnum(binary->elf, &n) < 0 || n > PROGRAM_HEADERS_MAX)
        return -ENOEXEC;

    VECTOR_EXTEND(&binary->program_headers, n);
    for (size_t i = 0; i < n; i++)
        if (!gelf_getphdr(binary->elf, (int)i, &binary->program_headers.items[i]))
            return -ENOEXEC;

    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(binary->elf, &id);
    if (size > 0 && size <= BUILD_ID_SIZE_MAX) {
        memcpy(binary->build_id, id, size);
        binary->build_id_size = size;
        binary->identity = build_id_identity(id, size);
    }
    return 0;
}

static int load(Binary *binary)
{
    int r = read_headers(binary);
    if (r < 0)
        return r;

    binary->memory = symbol_table_load(&binary->symbols, binary->elf);
    binary->memory += cfi_table_load(&binary->cfi, binary->elf);
    binary->memory += function_bounds_load(&binary->functions, binary->elf);
    binary->memory += go_table_load(&binary->go, binary->elf);
    binary->memory +=
        code_copy_load(&binary->code, binary->elf, &binary->functions, binary->go.text);
    return 0;
}

DEFINE_CLEANUP(Elf *, elf_end)

static bool file_has_build_id(int fd, const uint8_t *id, size_t size)
{
    elf_version(EV_CURRENT);

    _cleanup_(elf_endp) Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    const void *found;

    return elf && dwelf_elf_gnu_build_id(elf, &found) == (ssize_t)size &&
           memcmp(found, id, size) == 0;
}

/* A binary takes many reads, and its file can be copied over between two of them. The build-id
 * shows that even where the time stamp is too coarse, or was set back. */
static bool changed_while_read(int fd, const struct stat *before, const Binary *binary)
{
    struct stat now;

    if (fstat(fd, &now) < 0 || now.st_size != before->st_size ||
        now.st_mtim.tv_sec != before->st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != before->st_mtim.tv_nsec)
        return true;
    return binary->build_id_size > 0 &&
           !file_has_build_id(fd, binary->build_id, binary->build_id_size);
}

int binary_read(int fd, Binary **ret)
{
    _cleanup_(binary_freep) Binary *binary = binary_new();
    struct stat status;

    if (fstat(fd, &status) < 0)
        return negative_errno();

    elf_version(EV_CURRENT);
    binary->elf = elf_begin(fd, ELF_C_READ, NULL);

    int r = load(binary);
    if (r == 0 && !binary->identity)
        r = hash_file(fd, &binary->identity);
    if (r < 0)
        return r;
    if (changed_while_read(fd, &status, binary))
        return -ESTALE;

    *ret = TAKE_PTR(binary);
    return 0;
}

void binary_forget_file(Binary *binary)
{
    elf_cntl(binary->elf, ELF_C_FDDONE);
}

int binary_from_memory(void *image, size_t size, Binary **ret)
{
    _cleanup_(binary_freep) Binary *binary = binary_new();

    elf_version(EV_CURRENT);
    binary->elf = elf_memory(image, size);

    int r = load(binary);
    if (r < 0)
        return r;
    if (!binary->identity)
        binary->identity = format_hash(XXH3_128bits(image, size));

    *ret = TAKE_PTR(binary);
    return 0;
}

int binary_from_elf(const char *path, int fd, Elf *elf, Binary **ret)
{
    _cleanup_(binary_freep) Binary *binary = binary_new();

    binary->path = must_strdup(path);
    binary->fd = fd;
    binary->elf = elf;

    int r = read_headers(binary);
    if (r < 0)
        return r;

    *ret = TAKE_PTR(binary);
    return 0;
}

int binary_open(const char *path, Binary **ret)
{
    int fd = open_regular_file(path);
    if (fd < 0)
        return fd;

    elf_version(EV_CURRENT);
    return binary_from_elf(path, fd, elf_begin(fd, ELF_C_READ_MMAP, NULL), ret);
}

void binary_free(Binary *binary)
{
    cfi_table_done(&binary->cfi);
    symbol_table_done(&binary->symbols);
    vector_free(&binary->functions);
    vector_free(&binary->code);
    vector_free(&binary->program_headers);
    elf_end(binary->elf);
    closep(&binary->fd);
    free(binary->path);
    free(binary->identity);
    free(binary);
}

const char *binary_identity(Binary *binary)
{
    if (!binary->identity && hash_file(binary->fd, &binary->identity) < 0)
        binary->identity = must_strdup("");
    return binary->identity;
}

bool binary_has_identity(Binary *binary, const char *identity)
{
    /* This saves hashing a file that cannot match. */
    if (binary->build_id_size == 0 && build_id_of(identity))
        return false;
    return *identity && streq(binary_identity(binary), identity);
}

bool binary_address_of(const Binary *binary, uint64_t offset, uint64_t *ret)
{
    VECTOR_FOREACH(header, &binary->program_headers)
        if (header->p_type == PT_LOAD && offset - header->p_offset < header->p_filesz) {
            *ret = offset - header->p_offset + header->p_vaddr;
            return true;
        }
    return false;
}

const GElf_Phdr *binary_find_program_header(const Binary *binary, uint32_t type)
{
    VECTOR_FOREACH(header, &binary->program_headers)
        if (header->p_type == type)
            return header;
    return NULL;
}

const uint8_t *binary_bytes_at(const Binary *binary, uint64_t address, uint64_t size)
{
    size_t file_size = 0;
    const uint8_t *file = (const uint8_t *)elf_rawfile(binary->elf, &file_size);

    VECTOR_FOREACH(header, &binary->program_headers) {
        uint64_t offset = address - header->p_vaddr + header->p_offset;

        if (header->p_type == PT_LOAD && address - header->p_vaddr < header->p_filesz)
            return offset <= file_size && size <= file_size - offset ? file + offset : NULL;
    }
    return NULL;
}

static bool find_function(Binary *binary, uint64_t address, Symbol *ret)
{
    const Symbol *symbol = symbol_table_find(&binary->symbols, address);
    const AddressRange *bounds = function_bounds_find(&binary->functions, address);
    GoFunction go;

    if (symbol)
        *ret = *symbol;
    else if (go_table_find(&binary->go, address, &go))
        *ret = (Symbol){ go.start, go.size, .name = go.name, .file = SYMBOL_FILE_GO };
    else if (bounds)
        *ret = (Symbol){ bounds->start, bounds->size, .name = "" };
    else
        return false;
    return true;
}

bool binary_find_symbol(Binary *binary, uint64_t offset, Symbol *ret)
{
    uint64_t address;
    Symbol symbol;

    if (!binary_address_of(binary, offset, &address) || !find_function(binary, address, &symbol) ||
        address - symbol.start > offset)
        return false;

    *ret = symbol;
    ret->start = offset - (address - symbol.start);
    return true;
}
