/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/debuginfo/search.h"

#include <elfutils/libdwelf.h>

#include <zlib.h>

#include "client/debuginfo/wide-discriminators.h"
#include "common/base/alloc.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/elf/binary.h"
#include "common/elf/stubs.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"

struct DebugFiles {
    DebugSearch *search;
    const char *identity;
    char *path;
    bool has_searched, was_replaced, has_asked[DOWNLOAD_SOURCE];
    VECTOR(Binary *) all_files;
    Binary *code, *symbols, *debug, *unpacked; /* among those */
    Elf_Scn *packed_symbols;

    bool has_table, has_dwarf, has_units, has_go_table;
    GoTable go_table;
    SymbolTable table;
    StubTable stubs;
    Dwarf *dwarf, *supplement;
    WideDiscriminators discriminators;
    DwarfPackage *package;
    UnitIndex units;
    Scopes *scopes;
};

static void debug_files_free(DebugFiles *files)
{
    if (files->scopes)
        scopes_free(files->scopes);
    unit_index_done(&files->units);
    dwarf_end(files->dwarf);
    dwarf_end(files->supplement);
    wide_discriminators_done(&files->discriminators);
    dwarf_package_free(files->package);
    symbol_table_done(&files->table);
    stub_table_done(&files->stubs);
    VECTOR_FOREACH(file, &files->all_files)
        binary_free(*file);
    vector_free(&files->all_files);
    free(files->path);
    free(files);
}

void debug_search_done(DebugSearch *search)
{
    VECTOR_FOREACH(files, &search->all)
        debug_files_free(*files);
    vector_free(&search->all);
    interner_free(&search->identities);
    downloader_done(&search->downloader);
    directory_index_done(&search->index);
}

DebugFiles *debug_search_find(DebugSearch *search, const char *identity, const char *path)
{
    uint32_t id = intern(&search->identities, 0, identity);

    /* Each keeps its files open, and a test suite can run thousands of programs. */
    if (search->all.n == 0)
        raise_open_file_limit();

    if (id > search->all.n) {
        DebugFiles *files = NEW(DebugFiles);

        files->search = search;
        files->identity = interner_text(&search->identities, id);
        files->path = must_strdup(path);
        VECTOR_PUSH(&search->all, files);
    }
    return search->all.items[id - 1];
}

static void note_section(DebugFiles *files, Binary *file, Elf_Scn *section, size_t names)
{
    GElf_Shdr header;

    if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
        return;

    const char *name = elf_strptr(file->elf, names, header.sh_name) ?: "";
    if (!files->code && (header.sh_flags & SHF_EXECINSTR))
        files->code = file;
    if (!files->symbols && header.sh_type == SHT_SYMTAB)
        files->symbols = file;
    if (!files->debug && (streq(name, ".debug_info") || streq(name, ".zdebug_info")))
        files->debug = file;
    if (!files->packed_symbols && streq(name, ".gnu_debugdata"))
        files->packed_symbols = section;
}

/* Takes over FILE, which may be NULL, and uses it for whatever is still missing. */
static void keep(DebugFiles *files, Binary *file)
{
    size_t names = 0;

    if (!file)
        return;

    VECTOR_PUSH(&files->all_files, file);
    elf_getshdrstrndx(file->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        note_section(files, file, section, names);
}

DebugFiles *debug_search_add(DebugSearch *search, Binary *binary)
{
    DebugFiles *files = debug_search_find(search, binary_identity(binary), binary->path);

    keep(files, binary);
    return files;
}

/* Returns NULL unless PATH, which may be NULL, names an ELF file. */
static Binary *try_open(const char *path)
{
    Binary *file;

    return path && binary_open(path, &file) == 0 ? file : NULL;
}

/* The checksum of a debug link. */
static uint32_t compute_crc(const Binary *file)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(file->elf, &size);

    return (uint32_t)crc32_z(0, (const unsigned char *)bytes, size);
}

/* .gnu_debugdata holds a compressed ELF file that has a symbol table. */
static Binary *unpack_symbols(const char *path, Elf_Scn *section)
{
    Elf_Data *data = elf_rawdata(section, NULL);
    int fd = data && data->d_buf ? sealed_file_create("symbols", data->d_buf, data->d_size) : -1;
    Binary *file;

    return fd >= 0 && binary_from_elf(path, fd, dwelf_elf_begin(fd), &file) == 0 ? file : NULL;
}

static Binary *open_if_same(const char *path, const char *identity)
{
    _cleanup_(binary_freep) Binary *file = try_open(path);

    return file && binary_has_identity(file, identity) ? TAKE_PTR(file) : NULL;
}

void debug_files_try_code_at(DebugFiles *files, const char *path)
{
    if (!files->code)
        keep(files, open_if_same(path, files->identity));
}

static void list_by_identity(DebugSearch *search, const char *identity, Texts *paths)
{
    const char *hex = build_id_of(identity);

    directory_index_find(&search->index, identity, paths);
    if (hex)
        VECTOR_PUSH(paths,
                    must_asprintf(SYSTEM_DIRECTORY "/.build-id/%.2s/%s.debug", hex, hex + 2));
}

static char *directory_of(const Binary *file)
{
    char *path = realpath(file->path, NULL) ?: must_strdup("./");

    *strrchr(path, '/') = '\0';
    return path;
}

/* CRC is used only if the binary has no build-id. */
static void try_debug_name(DebugFiles *files, const char *name, GElf_Word crc)
{
    const Binary *from = files->code;
    _cleanup_(texts_free) Texts paths = {};
    _cleanup_free_ char *directory = directory_of(from);

    directory_index_find(&files->search->index, name, &paths);
    VECTOR_PUSH(&paths, must_asprintf("%s/%s", directory, name));
    VECTOR_PUSH(&paths, must_asprintf("%s/.debug/%s", directory, name));
    VECTOR_PUSH(&paths, must_asprintf(SYSTEM_DIRECTORY "%s/%s", directory, name));
    VECTOR_FOREACH(path, &paths) {
        _cleanup_(binary_freep) Binary *file = files->debug ? NULL : try_open(*path);

        if (file && !is_same_file(*path, from->path) &&
            (from->build_id_size > 0 ? binary_has_identity(file, from->identity)
                                     : compute_crc(file) == crc))
            keep(files, TAKE_PTR(file));
    }
}

static void search_by_name(DebugFiles *files)
{
    GElf_Word crc = 0;

    const char *link = dwelf_elf_gnu_debuglink(files->code->elf, &crc);
    if (link) {
        try_debug_name(files, link, crc);
        return;
    }

    /* Without a link there is no checksum, so only a build-id can confirm a guessed name. */
    _cleanup_free_ char *path = realpath(files->code->path, NULL);
    if (!path || files->code->build_id_size == 0)
        return;

    _cleanup_free_ char *with_suffix = must_asprintf("%s.debug", basename(path));
    try_debug_name(files, with_suffix, 0);
    try_debug_name(files, basename(path), 0);
}

static void search_local_files(DebugFiles *files)
{
    _cleanup_(texts_free) Texts paths = {};
    _cleanup_(binary_freep) Binary *there = NULL;

    if (TAKE_VALUE(files->has_searched, true) || !*files->identity)
        return;

    there = *files->path == '/' && files->all_files.n == 0 ? try_open(files->path) : NULL;
    files->was_replaced = there && !binary_has_identity(there, files->identity);
    if (!files->was_replaced)
        keep(files, TAKE_PTR(there));

    list_by_identity(files->search, files->identity, &paths);
    if (!build_id_of(files->identity))
        directory_index_find(&files->search->index, basename(files->path), &paths);
    VECTOR_FOREACH(path, &paths)
        if (!files->code || !files->symbols || !files->debug)
            keep(files, open_if_same(*path, files->identity));

    if (files->code && !files->debug)
        search_by_name(files);
}

static void download(DebugFiles *files, DownloadKind kind)
{
    if (TAKE_VALUE(files->has_asked[kind], true))
        return;

    _cleanup_free_ char *path =
        downloader_fetch(&files->search->downloader, kind, files->identity, files->path);
    keep(files, open_if_same(path, files->identity));
}

const Binary *debug_files_code(DebugFiles *files)
{
    search_local_files(files);
    if (!files->code)
        download(files, DOWNLOAD_EXECUTABLE);
    return files->code;
}

bool debug_files_was_replaced(DebugFiles *files)
{
    search_local_files(files);
    return files->was_replaced;
}

bool debug_files_have_all_symbols(DebugFiles *files)
{
    search_local_files(files);
    if (!files->symbols && files->packed_symbols) {
        files->unpacked = unpack_symbols(files->path, TAKE_PTR(files->packed_symbols));
        keep(files, files->unpacked);
    }
    if (!files->symbols)
        download(files, DOWNLOAD_DEBUG_INFO);
    return files->symbols;
}

const Symbol *debug_files_find_stub(DebugFiles *files, uint64_t address)
{
    search_local_files(files);
    if (files->code && !files->stubs.elf)
        stub_table_load(&files->stubs, files->code->elf);
    return stub_table_find(&files->stubs, address);
}

SymbolTable *debug_files_symbols(DebugFiles *files)
{
    if (TAKE_VALUE(files->has_table, true))
        return &files->table;

    if (debug_files_have_all_symbols(files) || files->code)
        symbol_table_load(&files->table, (files->symbols ?: files->code)->elf);

    /* .gnu_debugdata leaves out the functions that the binary exports. */
    if (files->symbols == files->unpacked)
        files->table.complete = false;
    return &files->table;
}

const Symbol *debug_files_find_symbol(DebugFiles *files, uint64_t address)
{
    return symbol_table_find(debug_files_symbols(files), address)
               ?: debug_files_find_stub(files, address);
}

/* dwz moves what several files have in common into one more. */
static void find_supplement(DebugFiles *files)
{
    _cleanup_(texts_free) Texts paths = {};
    const char *name;
    const void *id;

    ssize_t size = dwelf_dwarf_gnu_debugaltlink(files->dwarf, &name, &id);
    if (size <= 0 || size > BUILD_ID_SIZE_MAX)
        return;

    _cleanup_free_ char *identity = build_id_identity(id, size), *fetched = NULL;
    _cleanup_free_ char *directory = directory_of(files->debug);
    Binary *file = NULL;

    list_by_identity(files->search, identity, &paths);
    VECTOR_PUSH(&paths, must_asprintf("%s/%s", *name == '/' ? "" : directory, name));
    VECTOR_FOREACH(path, &paths)
        file = file ?: open_if_same(*path, identity);
    if (!file) {
        fetched = downloader_fetch(&files->search->downloader, DOWNLOAD_DEBUG_INFO, identity, name);
        file = open_if_same(fetched, identity);
    }
    if (!file) {
        log_warning("%s is missing, so some inlined functions of %s have no names; give "
                    "--debug-dir",
                    name, files->path);
        return;
    }

    VECTOR_PUSH(&files->all_files, file);
    files->supplement = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    dwarf_setalt(files->dwarf, files->supplement);
}

/* A package has no build-id, but each of its units has an id that the binary repeats. */
static void find_package(DebugFiles *files)
{
    _cleanup_(texts_free) Texts paths = {};
    const char *mismatch = NULL;

    if (!dwarf_has_skeletons(files->dwarf))
        return;

    _cleanup_free_ char *name = must_asprintf("%s.dwp", basename(files->path));
    directory_index_find(&files->search->index, name, &paths);
    VECTOR_FOREACH(file, &files->all_files) {
        _cleanup_free_ char *path = realpath((*file)->path, NULL);

        VECTOR_PUSH(&paths, must_asprintf("%s.dwp", path ?: (*file)->path));
    }
    VECTOR_PUSH(&paths, must_asprintf("%s.dwp", files->path));
    VECTOR_PUSH(&paths, must_asprintf(SYSTEM_DIRECTORY "%s.dwp", files->path));

    VECTOR_FOREACH(path, &paths) {
        _cleanup_(binary_freep) Binary *file = files->package ? NULL : try_open(*path);
        _cleanup_(dwarf_package_freep) DwarfPackage *package =
            file ? dwarf_package_open(file->elf) : NULL;

        if (package && dwarf_package_bind(package, files->dwarf)) {
            files->package = TAKE_PTR(package);
            VECTOR_PUSH(&files->all_files, TAKE_PTR(file));
        } else if (package) {
            mismatch = *path;
        }
    }
    if (mismatch && !files->package)
        log_warning("%s is damaged, or of another build than %s", mismatch, files->path);
}

Dwarf *debug_files_dwarf(DebugFiles *files)
{
    if (TAKE_VALUE(files->has_dwarf, true))
        return files->dwarf;

    search_local_files(files);
    if (!files->debug)
        download(files, DOWNLOAD_DEBUG_INFO);
    if (!files->debug)
        return NULL;

    files->dwarf = dwarf_begin_elf(files->debug->elf, DWARF_C_READ, NULL);
    if (!files->dwarf) {
        log_warning("cannot read the debug info in %s: %s", files->debug->path, dwarf_errmsg(-1));
        return NULL;
    }
    wide_discriminators_replace(&files->discriminators, files->debug->elf);
    find_supplement(files);
    find_package(files);
    return files->dwarf;
}

UnitIndex *debug_files_units(DebugFiles *files)
{
    if (!TAKE_VALUE(files->has_units, true)) {
        Dwarf *dwarf = debug_files_dwarf(files);

        unit_index_init(&files->units, dwarf, files->package);
    }
    return &files->units;
}

uint32_t debug_files_discriminator(const DebugFiles *files, Dwarf_Line *row)
{
    return wide_discriminators_get(&files->discriminators, row);
}

Scopes *debug_files_scopes(DebugFiles *files)
{
    if (!files->scopes && debug_files_dwarf(files))
        files->scopes = scopes_new(debug_files_units(files));
    return files->scopes;
}

static const GoTable *find_go_table(DebugFiles *files)
{
    search_local_files(files);
    if (files->code && !TAKE_VALUE(files->has_go_table, true))
        go_table_load(&files->go_table, files->code->elf);
    return &files->go_table;
}

bool debug_files_have_lines(DebugFiles *files)
{
    return debug_files_scopes(files) || find_go_table(files)->text.size > 0;
}

size_t debug_files_find_places(DebugFiles *files, uint64_t address,
                               SourcePlace ret[INLINE_DEPTH_MAX])
{
    Scopes *scopes = debug_files_scopes(files);
    GoFunction function;

    size_t n = scopes ? scopes_find(scopes, address, ret) : 0;
    if (n > 0 || !go_table_find(find_go_table(files), address, &function))
        return n;

    *ret = (SourcePlace){ function.name, .start_line = function.start_line };
    ret->file = go_table_line(&files->go_table, &function, address, &ret->line);
    return 1;
}

const char *debug_files_identity(const DebugFiles *files)
{
    return files->identity;
}
