#include "client/debuginfo/search.h"

#include <elfutils/libdwelf.h>
#include <sys/resource.h>

#include "common/base/log.h"
#include "common/elf/binary.h"
#include "common/elf/stubs.h"

#define SYSTEM_FOLDER "/usr/lib/debug"

struct Module {
    Modules *modules;
    const char *identity;
    char *path;
    bool has_searched, was_replaced, has_asked[DOWNLOAD_SOURCE];
    VECTOR(ElfFile *) files;
    ElfFile *code, *symbols, *debug, *packed; /* among those */

    bool has_table, has_scopes;
    SymbolTable table;
    StubTable stubs;
    Dwarf *dwarf, *supplement;
    Scopes *scopes;
};

static void module_free(Module *module)
{
    if (module->scopes)
        scopes_free(module->scopes);
    dwarf_end(module->dwarf);
    dwarf_end(module->supplement);
    symbol_table_done(&module->table);
    stub_table_done(&module->stubs);
    VECTOR_FOREACH(file, &module->files)
        elf_file_free(*file);
    vector_free(&module->files);
    free(module->path);
    free(module);
}

void modules_done(Modules *modules)
{
    VECTOR_FOREACH(module, &modules->all)
        module_free(*module);
    vector_free(&modules->all);
    interner_free(&modules->identities);
    downloader_done(&modules->downloader);
    shelf_done(&modules->shelf);
}

Module *modules_get(Modules *modules, const char *identity, const char *path)
{
    uint32_t id = intern(&modules->identities, 0, identity);
    struct rlimit limit;

    /* Each keeps its files open, and a test suite can run thousands of programs. */
    if (modules->all.n == 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });

    if (id > modules->all.n) {
        Module *module = NEW(Module);

        module->modules = modules;
        module->identity = interner_text(&modules->identities, id);
        module->path = must_strdup(path);
        VECTOR_PUSH(&modules->all, module);
    }
    return modules->all.items[id - 1];
}

/* Takes over FILE, which may be NULL. */
static void keep(Module *module, ElfFile *file)
{
    if (!file)
        return;

    VECTOR_PUSH(&module->files, file);
    module->code = module->code ?: file->has_code ? file : NULL;
    module->symbols = module->symbols ?: file->has_symbols ? file : NULL;
    module->debug = module->debug ?: file->has_dwarf ? file : NULL;
    module->packed = module->packed ?: file->packed_symbols ? file : NULL;
}

static ElfFile *open_if_same(const char *path, const char *identity)
{
    _cleanup_(elf_file_freep) ElfFile *file = elf_file_open(path);

    return file && elf_file_has_identity(file, identity) ? TAKE_PTR(file) : NULL;
}

static void list_by_identity(Modules *modules, const char *identity, Texts *paths)
{
    const char *hex = build_id_of(identity);

    shelf_find(&modules->shelf, identity, paths);
    if (hex)
        VECTOR_PUSH(paths, must_asprintf(SYSTEM_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2));
}

static char *folder_of(const ElfFile *file)
{
    char *path = realpath(file->path, NULL) ?: must_strdup("./");

    *strrchr(path, '/') = '\0';
    return path;
}

static void follow_debug_link(Module *module, const ElfFile *from)
{
    _cleanup_(texts_free) Texts paths = {};
    _cleanup_free_ char *folder = folder_of(from);
    GElf_Word crc;

    const char *name = dwelf_elf_gnu_debuglink(from->elf, &crc);
    if (!name)
        return;

    shelf_find(&module->modules->shelf, name, &paths);
    VECTOR_PUSH(&paths, must_asprintf("%s/%s", folder, name));
    VECTOR_PUSH(&paths, must_asprintf("%s/.debug/%s", folder, name));
    VECTOR_PUSH(&paths, must_asprintf(SYSTEM_FOLDER "%s/%s", folder, name));
    VECTOR_FOREACH(path, &paths) {
        _cleanup_(elf_file_freep) ElfFile *file = module->debug ? NULL : elf_file_open(*path);

        if (file && (from->build_id ? elf_file_has_identity(file, from->build_id)
                                    : elf_file_crc(file) == crc))
            keep(module, TAKE_PTR(file));
    }
}

static void search(Module *module)
{
    _cleanup_(texts_free) Texts paths = {};
    _cleanup_(elf_file_freep) ElfFile *there = NULL;

    if (TAKE_VALUE(module->has_searched, true) || !*module->identity)
        return;

    there = *module->path == '/' ? elf_file_open(module->path) : NULL;
    module->was_replaced = there && !elf_file_has_identity(there, module->identity);
    if (!module->was_replaced)
        keep(module, TAKE_PTR(there));

    list_by_identity(module->modules, module->identity, &paths);
    if (!build_id_of(module->identity))
        shelf_find(&module->modules->shelf, basename(module->path), &paths);
    VECTOR_FOREACH(path, &paths)
        if (!module->code || !module->symbols || !module->debug)
            keep(module, open_if_same(*path, module->identity));

    if (module->code && !module->debug)
        follow_debug_link(module, module->code);
}

static void download(Module *module, DownloadKind kind)
{
    if (TAKE_VALUE(module->has_asked[kind], true))
        return;

    _cleanup_free_ char *path =
        downloader_fetch(&module->modules->downloader, kind, module->identity, module->path);
    keep(module, open_if_same(path, module->identity));
}

const ElfFile *module_code(Module *module)
{
    search(module);
    if (!module->code)
        download(module, DOWNLOAD_EXECUTABLE);
    return module->code;
}

bool module_was_replaced(Module *module)
{
    search(module);
    return module->was_replaced;
}

bool module_has_all_symbols(Module *module)
{
    search(module);
    if (!module->symbols && module->packed)
        keep(module, elf_file_unpack(TAKE_PTR(module->packed)));
    if (!module->symbols)
        download(module, DOWNLOAD_DEBUG_INFO);
    return module->symbols;
}

const Symbol *module_find_stub(Module *module, uint64_t address)
{
    search(module);
    if (module->code && !module->stubs.elf)
        stub_table_load(&module->stubs, module->code->elf);
    return stub_table_find(&module->stubs, address);
}

const Symbol *module_find_symbol(Module *module, uint64_t address)
{
    if (!TAKE_VALUE(module->has_table, true) && (module_has_all_symbols(module) || module->code))
        symbol_table_load(&module->table, (module->symbols ?: module->code)->elf);
    return symbol_table_find(&module->table, address) ?: module_find_stub(module, address);
}

/* dwz moves what several files have in common into one more. */
static void find_supplement(Module *module)
{
    _cleanup_(texts_free) Texts paths = {};
    const char *name;
    const void *id;

    ssize_t size = dwelf_dwarf_gnu_debugaltlink(module->dwarf, &name, &id);
    if (size <= 0 || size > BUILD_ID_SIZE_MAX)
        return;

    _cleanup_free_ char *identity = build_id_identity(id, size), *fetched = NULL;
    _cleanup_free_ char *folder = folder_of(module->debug);
    ElfFile *file = NULL;

    list_by_identity(module->modules, identity, &paths);
    VECTOR_PUSH(&paths, must_asprintf("%s/%s", *name == '/' ? "" : folder, name));
    VECTOR_FOREACH(path, &paths)
        file = file ?: open_if_same(*path, identity);
    if (!file) {
        fetched =
            downloader_fetch(&module->modules->downloader, DOWNLOAD_DEBUG_INFO, identity, name);
        file = open_if_same(fetched, identity);
    }
    if (!file) {
        log_warning("%s is missing, so some inlined functions of %s have no names; give "
                    "--debug-dir",
                    name, module->path);
        return;
    }

    VECTOR_PUSH(&module->files, file);
    module->supplement = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    dwarf_setalt(module->dwarf, module->supplement);
}

Scopes *module_scopes(Module *module)
{
    if (TAKE_VALUE(module->has_scopes, true))
        return module->scopes;

    search(module);
    if (!module->debug)
        download(module, DOWNLOAD_DEBUG_INFO);
    if (!module->debug)
        return NULL;

    module->dwarf = dwarf_begin_elf(module->debug->elf, DWARF_C_READ, NULL);
    if (!module->dwarf) {
        log_warning("cannot read the debug info in %s: %s", module->debug->path, dwarf_errmsg(-1));
        return NULL;
    }
    find_supplement(module);
    return module->scopes = scopes_new(module->dwarf);
}
