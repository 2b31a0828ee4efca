/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/names.h"

#include <inttypes.h>

#include "client/analysis/pattern.h"
#include "client/analysis/short-name.h"
#include "client/util/demangle.h"
#include "common/elf/stubs.h"

#define OFFSET_BITS 40
#define RUST_HASH_DIGITS 16
#define DIGITS "0123456789"
/* The file that clang's full LTO gives to every static function. */
#define LLVM_LTO_FILE "ld-temp.o"

/* Scopes among the functions' keys, beside the definitions' numbers. */
#define SCOPE_MERGED (UINT64_C(1) << 32)
#define SCOPE_MADE_UP (UINT64_C(2) << 32)

static const char *const clone_marks[] = {
    ".isra", ".constprop", ".part",       ".cold",        ".lto_priv",
    ".llvm", ".__uniq",    ".localalias", ".specialized",
};

void names_done(Names *names)
{
    VECTOR_FOREACH(object, &names->objects) {
        free(object->path);
        free(object->identity);
        vector_free(&object->segments);
    }
    vector_free(&names->objects);
    vector_free(&names->functions);
    interner_free(&names->files);
    interner_free(&names->object_keys);
    interner_free(&names->function_keys);
    interner_free(&names->linker_names);
    interner_free(&names->qualified_names);
    definitions_done(&names->definitions);
    vector_free(&names->group_of_linker_name);
    vector_free(&names->function_of_definition);
    vector_free(&names->places);
    map_free(&names->places_by_code);
    map_free(&names->name_when_inlined);
}

void names_add_binaries(Names *names, const Recording *recording, IdVector *objects)
{
    objects->n = 0;
    VECTOR_FOREACH(binary, &recording->binaries) {
        FrameKind kind = frame_kind_of(binary);
        uint32_t id =
            intern(&names->object_keys, kind, *binary->identity ? binary->identity : binary->path);

        if (id > names->objects.n)
            VECTOR_PUSH(&names->objects, { must_strdup(binary->path), must_strdup(binary->identity),
                                           kind, .machine = binary->machine });
        VECTOR_PUSH(objects, id);
    }

    /* Of several rows of one object, the first that has any gives them. */
    _cleanup_(map_free) Map givers = {};
    VECTOR_FOREACH(header, &recording->program_headers) {
        uint32_t id = objects->items[header->binary - 1];
        ProfileObject *object = &names->objects.items[id - 1];

        if (header->type == PT_LOAD &&
            (object->segments.n == 0 || map_get(&givers, id) == header->binary)) {
            VECTOR_PUSH(&object->segments, *header);
            map_put(&givers, id, header->binary);
        }
    }
}

DebugFiles *names_debug_files(const Names *names, uint32_t object)
{
    const ProfileObject *known = names_object(names, object);

    return names->debug_search && *known->identity && frame_traits(known->kind)->has_debug_files
               ? debug_search_find(names->debug_search, known->identity, known->path)
               : NULL;
}

bool names_address_of(const Names *names, uint32_t object, uint64_t offset, uint64_t *ret)
{
    const ProfileObject *known = names_object(names, object);

    VECTOR_FOREACH(segment, &known->segments)
        if (offset - segment->offset < segment->file_size) {
            *ret = offset - segment->offset + segment->address;
            return true;
        }

    /* A file that the recorder missed can have turned up since. */
    DebugFiles *files = known->segments.n == 0 ? names_debug_files(names, object) : NULL;
    const Binary *code = files ? debug_files_code(files) : NULL;
    GElf_Phdr header;

    for (int i = 0; code && gelf_getphdr(code->elf, i, &header); i++)
        if (header.p_type == PT_LOAD && offset - header.p_offset < header.p_filesz) {
            *ret = offset - header.p_offset + header.p_vaddr;
            return true;
        }
    return false;
}

/* An edit moves these: the 12 of "{lambda:12}" and of V8's "JS:*f /app.js:12:7". The mark after
 * "JS:" is V8's tier. */
static char *without_positions(const char *name)
{
    char *copy = must_strdup(name), *out = copy;

    for (const char *at = name; *at; at++) {
        size_t digits = *at == ':' ? strspn(at + 1, DIGITS) : 0;

        if (digits > 0 && strchr(":}", at[digits + 1]))
            at += digits;
        else if (at == name || at[-1] != ':' || !strchr(JIT_TIER_MARKS, *at) || !strchr(at, '/'))
            *out++ = *at;
    }
    *out = '\0';
    return copy;
}

/* mold gives its stubs symbols. */
static bool cut_stub_label(char *name)
{
    char *label = strrchr(name + 1, '$');

    if (!label || !(streq(label, "$plt") || streq(label, "$pltgot")))
        return false;
    *label = '\0';
    return true;
}

static void cut_clone_marks(char *name)
{
    ARRAY_FOREACH(mark, clone_marks) {
        char *clone = strstr(name + 1, *mark);

        if (clone && strchr(".", clone[strlen(*mark)]))
            *clone = '\0';
    }

    /* clang's LTO turns a second static f into f.12, by a count that any edit can change. */
    char *dot = strchr(name + 1, '.');
    if (dot && dot[1] && !dot[1 + strspn(dot + 1, DIGITS)])
        *dot = '\0';
}

/* A script's directory may differ between two builds, but that of a package's __init__.py is part
 * of its name. */
static char *name_with_file(const Names *names, const ProfileObject *object, const char *name)
{
    const char *file = names->merging == MERGE_BUILDS ? basename(object->path) : object->path;

    if (file > object->path && startswith(file, "__")) {
        const char *slash = memrchr(object->path, '/', file - 1 - object->path);
        file = slash ? slash + 1 : object->path;
    }
    return must_asprintf("%s (%s)", name, file);
}

char *names_demangle(const Names *names, uint32_t object_id, const char *linker_name)
{
    const ProfileObject *object = names_object(names, object_id);

    if (!*linker_name)
        return must_asprintf(*object->path == '[' ? "%s" : "[%s]", basename(object->path));
    if (frame_traits(object->kind)->has_file_in_name)
        return name_with_file(names, object, linker_name);
    if (*linker_name == '[')
        return must_strdup(linker_name);
    if (!frame_traits(object->kind)->has_linker_names || strstr(linker_name, "::"))
        return names->merging == MERGE_BUILDS ? without_positions(linker_name)
                                              : must_strdup(linker_name);

    /* Without the version, as in memcpy@@GLIBC_2.14. */
    _cleanup_free_ char *plain = MUST(strndup(linker_name, 1 + strcspn(linker_name + 1, "@")));
    bool is_stub = streq(linker_name + strlen(plain), STUB_SUFFIX) || cut_stub_label(plain);

    if (names->merging == MERGE_BUILDS)
        cut_clone_marks(plain);

    _cleanup_free_ char *name =
        demangle(plain, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP) ?: TAKE_PTR(plain);
    return is_stub ? must_asprintf("%s" STUB_SUFFIX, name) : TAKE_PTR(name);
}

static uint32_t add_function(Names *names, uint64_t scope, ProfileFunction function)
{
    uint32_t id = intern(&names->function_keys, scope, function.name);

    function.name = interner_text(&names->function_keys, id);
    if (id > names->functions.n)
        VECTOR_PUSH(&names->functions, function);
    return id;
}

/* Returns how many places there are, as scopes_find() does. */
static size_t find_source_places(const Names *names, uint32_t object, uint64_t offset,
                                 SourcePlace ret[INLINE_DEPTH_MAX])
{
    const ProfileObject *known = names_object(names, object);
    DebugFiles *files = names_debug_files(names, object);
    uint64_t address;

    if (frame_traits(known->kind)->is_script) {
        *ret = (SourcePlace){ .file = known->path, .line = (uint32_t)offset };
        return 1;
    }
    if (!files || !debug_files_have_lines(files) ||
        !names_address_of(names, object, offset, &address))
        return 0;
    return debug_files_find_places(files, address, ret);
}

static const char *find_source(void *names, uint32_t object, uint64_t offset)
{
    SourcePlace found[INLINE_DEPTH_MAX];
    size_t n = find_source_places(names, object, offset, found);

    return n > 0 && found[n - 1].defined_in ? found[n - 1].defined_in : "";
}

static uint32_t number_linker_name(Names *names, uint32_t object, const char *linker_name)
{
    uint32_t id = intern(&names->linker_names, object, linker_name);

    names->definitions.find_source = find_source;
    names->definitions.userdata = names;
    if (id > names->group_of_linker_name.n) {
        _cleanup_free_ char *name = names_demangle(names, object, linker_name);

        VECTOR_PUSH(&names->group_of_linker_name,
                    definitions_add_name(&names->definitions, object, name));
    }
    return id;
}

static char *qualified_name(const Definitions *definitions, uint32_t id)
{
    const char *name = definitions_name(definitions, id);
    const char *qualifier = definitions_get(definitions, id)->qualifier;

    return qualifier ? must_asprintf("%s (%s)", name, qualifier) : must_strdup(name);
}

static uint32_t function_of_definition(Names *names, uint32_t definition)
{
    VECTOR_EXTEND(&names->function_of_definition, definition);

    uint32_t *function = &names->function_of_definition.items[definition - 1];
    if (!*function) {
        _cleanup_free_ char *name = qualified_name(&names->definitions, definition);
        uint32_t object = definitions_object(&names->definitions, definition);
        uint64_t scope = names->merging == MERGE_NOTHING
                             ? definition
                             : SCOPE_MERGED + object_is_kernel(names_object(names, object));

        *function = add_function(names, scope,
                                 (ProfileFunction){ name, object, names_object(names, object)->kind,
                                                    .is_inlined = true, .definition = definition });
    }
    return *function;
}

/* Rust's mangling is v0, or else C++'s with a hash as the last part. */
static bool is_rust(const char *linker_name)
{
    if (startswith(linker_name, "_R"))
        return true;
    if (!startswith(linker_name, "_ZN"))
        return false;

    for (const char *at = linker_name; (at = strstr(at, "17h"));) {
        at += strlen("17h");
        if (strspn(at, "0123456789abcdef") == RUST_HASH_DIGITS && at[RUST_HASH_DIGITS] == 'E')
            return true;
    }
    return false;
}

/* Whether two symbols of this name would be two functions. Only an ELF file's symbols have a known
 * start. A function can have several stubs, and Rust's names are unique but for copies. */
static bool can_have_duplicates(const ProfileObject *object, const char *linker_name)
{
    return *object->identity && !object_is_kernel(object) && !strstr(linker_name, STUB_SUFFIX) &&
           !is_rust(linker_name);
}

static uint32_t number_symbol(Names *names, uint32_t object, const Symbol *symbol)
{
    DefiningSymbol defining = { number_linker_name(names, object, symbol->name), .file = "" };
    uint32_t group = names->group_of_linker_name.items[defining.linker_name - 1];

    if (can_have_duplicates(names_object(names, object), symbol->name) &&
        !streq(symbol->file ?: "", SYMBOL_FILE_GO)) {
        defining.start = symbol->start;
        defining.file = symbol->file ?: "";
        defining.is_whole = !strchr(symbol->name, '.');
        defining.has_lost_file =
            (!defining.is_whole && !*defining.file) || streq(defining.file, LLVM_LTO_FILE);
    } else if (object_is_kernel(names_object(names, object)) && !strchr(symbol->name, '.')) {
        /* A part such as f.cold is numbered among parts, which says nothing of whose it is. */
        defining.file = symbol->file ?: "";
        defining.is_whole = true;
    }
    return function_of_definition(names,
                                  definitions_add_symbol(&names->definitions, group, &defining));
}

static uint32_t number_inlined(Names *names, uint32_t object, const SourcePlace *place)
{
    uint32_t linker_name = number_linker_name(names, object, place->function ?: "[inlined]");
    uint32_t group = names->group_of_linker_name.items[linker_name - 1];
    const char *source = "";

    if (place->function && place->defined_in &&
        can_have_duplicates(names_object(names, object), place->function))
        source = place->defined_in;
    return function_of_definition(names,
                                  definitions_add_inlined(&names->definitions, group, source));
}

/* Returns one with a file offset as its start, or else one with an empty name. */
static Symbol find_missing_symbol(const Names *names, uint32_t object, uint64_t offset)
{
    DebugFiles *files = names_debug_files(names, object);
    Symbol symbol = { .name = "" };
    uint64_t address;

    if (!files || !names_address_of(names, object, offset, &address))
        return symbol;

    /* A recorder that could read the file has tried the exported ones. */
    bool has_tried =
        names_object(names, object)->segments.n > 0 && !debug_files_have_all_symbols(files);
    const Symbol *found =
        has_tried ? debug_files_find_stub(files, address) : debug_files_find_symbol(files, address);
    if (found) {
        symbol = *found;
        symbol.start = offset - (address - found->start);
    }
    return symbol;
}

/* Names the function that starts at a file offset by its address: "[libz.so.1+0x4970]". */
static char *name_by_address(const Names *names, uint32_t object, uint64_t start)
{
    names_address_of(names, object, start, &start);
    return must_asprintf("[%s+%#" PRIx64 "]", basename(names_object(names, object)->path), start);
}

uint32_t names_function_at(Names *names, uint32_t object, uint64_t offset, const Symbol *symbol)
{
    Symbol best = symbol && *symbol->name ? *symbol : find_missing_symbol(names, object, offset);
    ProfileObject *known = &names->objects.items[object - 1];
    _cleanup_free_ char *made_up = NULL;

    if (!*best.name && symbol && symbol->size > 0 && *known->path != '[' &&
        !known->has_other_build) {
        known->has_nameless_functions = true;
        made_up = name_by_address(names, object, symbol->start);
        best = (Symbol){ symbol->start, symbol->size, .name = made_up };
    }

    uint32_t id = number_symbol(names, object, &best);

    names->functions.items[id - 1].is_inlined = false;
    return id;
}

void names_qualify(Names *names)
{
    if (names->merging != MERGE_NOTHING || !names->definitions.has_duplicates)
        return;

    definitions_qualify(&names->definitions);
    VECTOR_FOREACH(function, &names->functions) {
        if (!function->definition)
            continue;

        _cleanup_free_ char *name = qualified_name(&names->definitions, function->definition);
        if (!streq(name, function->name))
            function->name =
                interner_text(&names->qualified_names, intern(&names->qualified_names, 0, name));
    }
}

/* Returns whether any file has several builds. */
static bool find_other_builds(Names *names)
{
    _cleanup_(interner_free) Interner files = {};
    _cleanup_(map_free) Map counts = {};
    bool is_found = false;

    VECTOR_FOREACH(object, &names->objects)
        map_add(&counts, intern(&files, 0, basename(object->path)), *object->identity != '\0');
    VECTOR_FOREACH(object, &names->objects) {
        object->has_other_build = map_get(&counts, intern(&files, 0, basename(object->path))) > 1;
        is_found |= object->has_other_build && object->has_nameless_functions;
    }
    return is_found;
}

bool names_split_merged(Names *names)
{
    if (!find_other_builds(names) && !names->definitions.has_duplicates)
        return false;

    if (names->definitions.has_duplicates)
        definitions_qualify_across_objects(&names->definitions);
    names->function_of_definition.n = names->places.n = 0;
    map_clear(&names->places_by_code);
    map_clear(&names->name_when_inlined);
    return true;
}

static const char *unqualified_name(const Names *names, uint32_t function)
{
    const ProfileFunction *known = names_function(names, function);

    return known->definition ? definitions_name(&names->definitions, known->definition)
                             : known->name;
}

/* If TEXT ends in a qualifier that the function has or could get, returns a copy of the rest. */
static char *cut_qualifier(const Names *names, uint32_t function, const char *text)
{
    uint32_t id = names_function(names, function)->definition;
    const char *open = strrchr(text, '(');

    if (!id || !open || open == text || open[-1] != ' ' || text[strlen(text) - 1] != ')')
        return NULL;

    const Definition *definition = definitions_get(&names->definitions, id);
    _cleanup_free_ char *qualifier = MUST(strndup(open + 1, strlen(open) - 2));
    if (!definition_could_have_qualifier(definition, qualifier))
        return NULL;
    return MUST(strndup(text, open - 1 - text));
}

bool names_function_is_called(const Names *names, uint32_t function, const char *name)
{
    _cleanup_free_ char *rest = cut_qualifier(names, function, name);

    return streq(name, names_function(names, function)->name) ||
           (rest && streq(rest, unqualified_name(names, function)));
}

bool names_function_matches(const Names *names, uint32_t function, const char *pattern)
{
    _cleanup_free_ char *rest = cut_qualifier(names, function, pattern);

    if (frame_traits(names_function(names, function)->kind)->has_file_in_name)
        return pattern_matches_script_function(pattern, names_function(names, function)->name);
    return streq(pattern, names_function(names, function)->name) ||
           pattern_matches_function(rest ?: pattern, unqualified_name(names, function));
}

uint32_t names_add_pseudo_function(Names *names, FrameKind kind, const char *name)
{
    return add_function(names, SCOPE_MADE_UP + kind,
                        (ProfileFunction){ *name ? name : NAME_UNKNOWN, .kind = kind });
}

/* Debug info can name a function without its parameters. Its ordinary calls then go by that name
 * too, and so share a row with the inlined ones. */
static void match_inlined_name(Names *names, uint32_t object, uint32_t function,
                               const SourcePlace *place)
{
    const char *rest =
        place->function ? startswith(unqualified_name(names, function), place->function) : NULL;

    if (rest && *rest == '(') {
        uint32_t id = number_inlined(names, object, place);

        names->functions.items[id - 1].is_inlined = false;
        map_put(&names->name_when_inlined, function, id);
    }
}

static void add_places(Names *names, uint32_t object, uint64_t offset, uint32_t function)
{
    SourcePlace found[INLINE_DEPTH_MAX];
    size_t n = find_source_places(names, object, offset, found);

    names->objects.items[object - 1].n_places++;
    if (n == 0)
        VECTOR_PUSH(&names->places, {});
    else
        match_inlined_name(names, object, function, &found[n - 1]);

    uint32_t shown = (uint32_t)map_get(&names->name_when_inlined, function) ?: function;
    for (size_t i = n; i-- > 0;) {
        Frame place = {};

        if (i + 1 < n)
            place.function = number_inlined(names, object, &found[i]);
        names->functions.items[(place.function ?: shown) - 1].start_line = found[i].start_line;
        if (found[i].file && found[i].line > 0) {
            place.file = intern(&names->files, 0, found[i].file);
            place.line = found[i].line;
        }
        VECTOR_PUSH(&names->places, place);
    }
}

const Frame *names_places_at(Names *names, uint32_t object, uint64_t offset, uint32_t function,
                             size_t *ret_n)
{
    uint64_t key = ((uint64_t)object << OFFSET_BITS) ^ offset;
    uint64_t run = map_get(&names->places_by_code, key);

    if (!run) {
        uint32_t first = (uint32_t)names->places.n;

        add_places(names, object, offset, function);
        run = map_key(first, (uint32_t)names->places.n - first);
        map_put(&names->places_by_code, key, run);
    }

    Frame *places = names->places.items + (run >> 32);
    places->function = (uint32_t)map_get(&names->name_when_inlined, function) ?: function;
    *ret_n = (uint32_t)run;
    return places;
}

const char *function_object_name(const Names *names, uint32_t function)
{
    uint32_t object = names_function(names, function)->object;

    return object ? basename(names_object(names, object)->path) : "-";
}

char *function_shown_name(const Names *names, uint32_t function)
{
    const ProfileFunction *known = names_function(names, function);

    if (names->shows_full_names || !frame_traits(known->kind)->has_linker_names)
        return must_strdup(known->name);
    return name_shorten(known->name);
}

char *function_title(const Names *names, uint32_t function)
{
    _cleanup_free_ char *name = function_shown_name(names, function);

    return must_asprintf("%s%s", name,
                         names_function(names, function)->is_inlined ? " (inlined)" : "");
}
