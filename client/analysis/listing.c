/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/listing.h"

#include <inttypes.h>

#include "client/debuginfo/disassemble.h"
#include "client/debuginfo/source-files.h"
#include "common/base/clock.h"
#include "common/base/log.h"

/* Around each line that has code. */
#define CONTEXT_LINES 3

typedef struct Maker {
    const SourcePaths *paths;
    Profile *profile;
    const Hits *hits;
    Listing *listing;
    uint32_t object;
    DebugFiles *files;
    Map lines; /* positions in the listing, by file and line */
} Maker;

void listing_done(Listing *listing)
{
    VECTOR_FOREACH(line, &listing->lines)
        free(line->text);
    VECTOR_FOREACH(instruction, &listing->instructions)
        free(instruction->text);
    vector_free(&listing->lines);
    vector_free(&listing->instructions);
}

static void add_cost(CodeCost *cost, const Hit *hit)
{
    *cost = (CodeCost){ cost->self + hit->self, cost->calls + hit->calls,
                        cost->samples + hit->samples };
}

static const Frame *find_places(const Maker *maker, uint64_t offset, size_t *ret_n)
{
    return names_places_at(&maker->profile->names, maker->object, offset, maker->hits->function,
                           ret_n);
}

static ListedLine *find_line(Maker *maker, uint32_t file, uint32_t line)
{
    if (!map_get(&maker->lines, map_key(file, line))) {
        VECTOR_PUSH(&maker->listing->lines, { file, .line = line });
        map_put(&maker->lines, map_key(file, line), maker->listing->lines.n);
    }
    return &maker->listing->lines.items[map_get(&maker->lines, map_key(file, line)) - 1];
}

static void add_line(Maker *maker, const Hit *hit)
{
    size_t n;
    Frame place = *find_places(maker, hit->offset, &n);

    if (!place.file)
        return;
    for (uint32_t i = 1; i <= CONTEXT_LINES; i++) {
        find_line(maker, place.file, MAX(place.line, i + 1) - i);
        find_line(maker, place.file, MAX(place.line + i, place.line));
    }
    add_cost(&find_line(maker, place.file, place.line)->cost, hit);
}

static char *describe_instruction(const Maker *maker, const Instruction *instruction,
                                  uint64_t own_start)
{
    const Symbol *symbol =
        instruction->target ? debug_files_find_symbol(maker->files, instruction->target) : NULL;

    if (!symbol || symbol->start == own_start)
        return must_strdup(instruction->text);

    _cleanup_free_ char *name = names_demangle(&maker->profile->names, maker->object, symbol->name);
    return must_asprintf("%s <%s>", instruction->text, name);
}

static void add_instruction(Maker *maker, const Instruction *instruction, const Body *body,
                            uint64_t start)
{
    const Hits *hits = maker->hits;
    uint64_t offset = body->start + instruction->address - start;
    size_t n;

    const Frame *places = find_places(maker, offset, &n);
    ListedInstruction listed = { instruction->address, .place = places[n - 1],
                                 .is_conditional = instruction->is_conditional };

    listed.text = describe_instruction(maker, instruction, start);
    for (size_t i = VECTOR_UPPER_BOUND(&hits->hits, offset, offset + instruction->size - 1);
         i > 0 && hits->hits.items[i - 1].offset >= offset; i--)
        add_cost(&listed.cost, &hits->hits.items[i - 1]);
    listed.branch = hits_count_branch(hits, offset);
    VECTOR_PUSH(&maker->listing->instructions, listed);
    add_line(maker, &(Hit){ .offset = offset });
}

/* Adds the body's instructions. Returns NULL, or the reason why it cannot. */
static const char *add_body(Maker *maker, const Body *body)
{
    _cleanup_vector_ Instructions instructions = {};
    const Binary *code = debug_files_code(maker->files);
    const char *problem = "this profctl was built without Capstone";
    uint64_t address = 0;
    size_t size = 0;

    if (!code)
        return debug_files_was_replaced(maker->files)
                   ? "another build is at its path now; give --debug-dir with the one that ran"
                   : "the file is gone; give --debug-dir with a copy";

    const uint8_t *bytes = (const uint8_t *)elf_rawfile(code->elf, &size);
    if (body->start > size || body->size > size - body->start ||
        !names_address_of(&maker->profile->names, maker->object, body->start, &address))
        return "the function is not within the file";

#ifdef HAVE_CAPSTONE
    GElf_Ehdr header = {};

    gelf_getehdr(code->elf, &header);
    problem = disassemble(header.e_machine, bytes + body->start, body->size, address, &instructions)
                  ? NULL
                  : "they are for another kind of processor";
#else
    (void)bytes;
#endif
    VECTOR_FOREACH(instruction, &instructions) {
        add_instruction(maker, instruction, body, address);
        free(instruction->text);
    }
    return problem;
}

static int compare_lines(const void *left, const void *right)
{
    const ListedLine *a = left, *b = right;

    return COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static void read_source(const Maker *maker, uint32_t file, SourceFile *ret)
{
    const Profile *profile = maker->profile;
    const char *name = interner_text(&profile->names.files, file);

    source_file_read(maker->paths, &profile->names.debug_search->downloader,
                     profile_object(profile, maker->object)->identity, name, ret);
    if (!ret->path)
        diagnose_warning(profile->diagnostics,
                         "cannot read %s; give --source-map OLD=NEW or --source-dir", name);
    else if (streq(ret->path, name) && profile->info.ended_usec &&
             ret->modified > (time_t)(profile->info.ended_usec / USEC_PER_SEC))
        diagnose_warning(profile->diagnostics,
                         "%s is newer than the recording, so its lines may have moved", name);
}

/* Lines without text are dropped, unless they have samples. */
static void add_texts(Maker *maker)
{
    Listing *listing = maker->listing;
    SourceFile source = {};
    uint32_t file = 0;
    size_t kept = 0;

    VECTOR_SORT(&listing->lines, compare_lines);
    VECTOR_FOREACH(line, &listing->lines) {
        if (TAKE_VALUE(file, line->file) != line->file) {
            source_file_done(&source);
            read_source(maker, file, &source);
        }
        if (line->line > 0 && line->line <= source.lines.n && source.lines.items)
            line->text = must_strdup(source.lines.items[line->line - 1]);
        if (line->text || line->cost.samples > 0)
            listing->lines.items[kept++] = *line;
    }
    listing->lines.n = kept;
    source_file_done(&source);
}

int listing_make(const SourcePaths *paths, Profile *profile, const Hits *hits, Listing *ret,
                 Error *error)
{
    const ProfileFunction function = *names_function(&profile->names, hits->function);
    const ProfileObject *object = profile_object(profile, function.object);
    Maker maker = {
        paths, profile,         hits,
        ret,   function.object, .files = names_debug_files(&profile->names, function.object)
    };
    const char *problem = NULL;

    if (!maker.files)
        return error_set(
            error, -ENODATA,
            "%s is %s, and its code is not kept; 'profctl report --callers' shows its calls",
            function.name, object_is_kernel(object) ? "in the kernel" : "in no readable file");
    if (hits->bodies.n == 0)
        return error_set(error, -ENODATA,
                         "%s is code without symbols; give --debug-dir or $DEBUGINFOD_URLS",
                         function.name);

    VECTOR_FOREACH(body, &hits->bodies)
        problem = add_body(&maker, body) ?: problem;
    VECTOR_FOREACH(hit, &hits->hits)
        add_line(&maker, hit);
    map_free(&maker.lines);
    add_texts(&maker);

    if (ret->lines.n + ret->instructions.n == 0)
        return error_set(error, -ENODATA, "cannot show the code of %s: %s", object->path, problem);
    if (problem)
        diagnose_warning(profile->diagnostics, "cannot show the instructions of %s: %s",
                         object->path, problem);
    return 0;
}
