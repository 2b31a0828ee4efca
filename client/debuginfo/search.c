#include "client/debuginfo/search.h"

#include <elfutils/libdwelf.h>
#include <sys/resource.h>

#include "common/base/log.h"
#include "common/elf/binary.h"
#include "common/elf/stubs.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"

struct DebugFiles {
    DebugSearch *search;
    const char *identity;
    char *path;
    bool has_searched, was_replaced, has_asked[DOWNLOAD_SOURCE];
    VECTOR(ElfFile *) all_files;
    ElfFile *code, *symbols, *debug, *packed; /* among those */

    bool has_table, has_scopes;
    SymbolTable table;
    StubTable stubs;
    Dwarf *dwarf, *supplement;
    Scopes *scopes;
};

static void debug_files_free(DebugFiles *files)
{
    if (files->scopes)
        scopes_free(files->scopes);
    dwarf_end(files->dwarf);
    dwarf_end(files->supplement);
    symbol_table_done(&files->table);
    stub_table_done(&files->stubs);
    VECTOR_FOREACH(file, &files->all_files)
        elf_file_free(*file);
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
    struct rlimit limit;

    /* Each keeps its files open, and a test suite can run thousands of programs. */
    if (search->all.n == 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });

    if (id > search->all.n) {
        DebugFiles *files = NEW(DebugFiles);

        files->search = search;
        files->identity = interner_text(&search->identities, id);
        files->path = must_strdup(path);
        VECTOR_PUSH(&search->all, files);
    }
    return search->all.items[id - 1];
}

/* Takes over FILE, which may be NULL. */
static void keep(DebugFiles *files, ElfFile *file)
{
    if (!file)
        return;

    VECTOR_PUSH(&files->all_files, file);
    files->code = files->code ?: file->has_code ? file : NULL;
    files->symbols = files->symbols ?: file->has_symbols ? file : NULL;
    files->debug = files->debug ?: file->has_dwarf ? file : NULL;
    files->packed = files->packed ?: file->packed_symbols ? file : NULL;
}

static ElfFile *open_if_same(const char *path, const char *identity)
{
    _cleanup_(elf_file_freep) ElfFile *file = elf_file_open(path);

    return file && elf_file_has_identity(file, identity) ? TAKE_PTR(file) : NULL;
}

static void list_by_identity(DebugSearch *search, const char *identity, Texts *paths)
{
    const char *hex = build_id_of(identity);

    directory_index_find(&search->index, identity, paths);
    if (hex)
        VECTOR_PUSH(paths,
                    must_asprintf(SYSTEM_DIRECTORY "/.build-id/%.2s/%s.debug", hex, hex + 2));
}

static char *directory_of(const ElfFile *file)
{
    char *path = realpath(file->path, NULL) ?: must_strdup("./");

    *strrchr(path, '/') = '\0';
    return path;
}

static void follow_debug_link(DebugFiles *files, const ElfFile *from)
{
    _cleanup_(texts_free) Texts paths = {};
    _cleanup_free_ char *directory = directory_of(from);
    GElf_Word crc;

    const char *name = dwelf_elf_gnu_debuglink(from->elf, &crc);
    if (!name)
        return;

    directory_index_find(&files->search->index, name, &paths);
    VECTOR_PUSH(&paths, must_asprintf("%s/%s", directory, name));
    VECTOR_PUSH(&paths, must_asprintf("%s/.debug/%s", directory, name));
    VECTOR_PUSH(&paths, must_asprintf(SYSTEM_DIRECTORY "%s/%s", directory, name));
    VECTOR_FOREACH(path, &paths) {
        _cleanup_(elf_file_freep) ElfFile *file = files->debug ? NULL : elf_file_open(*path);

        if (file && (from->build_id ? elf_file_has_identity(file, from->build_id)
                                    : elf_file_crc(file) == crc))
            keep(files, TAKE_PTR(file));
    }
}

static void search_local_files(DebugFiles *files)
{
    _cleanup_(texts_free) Texts paths = {};
    _cleanup_(elf_file_freep) ElfFile *there = NULL;

    if (TAKE_VALUE(files->has_searched, true) || !*files->identity)
        return;

    there = *files->path == '/' ? elf_file_open(files->path) : NULL;
    files->was_replaced = there && !elf_file_has_identity(there, files->identity);
    if (!files->was_replaced)
        keep(files, TAKE_PTR(there));

    list_by_identity(files->search, files->identity, &paths);
    if (!build_id_of(files->identity))
        directory_index_find(&files->search->index, basename(files->path), &paths);
    VECTOR_FOREACH(path, &paths)
        if (!files->code || !files->symbols || !files->debug)
            keep(files, open_if_same(*path, files->identity));

    if (files->code && !files->debug)
        follow_debug_link(files, files->code);
}

static void download(DebugFiles *files, DownloadKind kind)
{
    if (TAKE_VALUE(files->has_asked[kind], true))
        return;

    _cleanup_free_ char *path =
        downloader_fetch(&files->search->downloader, kind, files->identity, files->path);
    keep(files, open_if_same(path, files->identity));
}

const ElfFile *debug_files_code(DebugFiles *files)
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
    if (!files->symbols && files->packed)
        keep(files, elf_file_unpack(TAKE_PTR(files->packed)));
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

const Symbol *debug_files_find_symbol(DebugFiles *files, uint64_t address)
{
    if (!TAKE_VALUE(files->has_table, true) && (debug_files_have_all_symbols(files) || files->code))
        symbol_table_load(&files->table, (files->symbols ?: files->code)->elf);
    return symbol_table_find(&files->table, address) ?: debug_files_find_stub(files, address);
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
    ElfFile *file = NULL;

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

Scopes *debug_files_scopes(DebugFiles *files)
{
    if (TAKE_VALUE(files->has_scopes, true))
        return files->scopes;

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
    find_supplement(files);
    return files->scopes = scopes_new(files->dwarf);
}
