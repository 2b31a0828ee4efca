/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/analysis/listing.h"

#include <inttypes.h>

#include "client/debuginfo/disassemble.h"
#include "client/debuginfo/source-files.h"
#include "common/base/clock.h"
#include "common/base/log.h"

/* Around each line that has code. */
#define CONTEXT_LINES 3

typedef struct ListingBuilder {
    const SourcePaths *paths;
    Profile *profile;
    const Hits *hits;
    Listing *listing;
    uint32_t object;
    DebugFiles *files;
    Map lines; /* positions in the listing, by file and line */
} ListingBuilder;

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

static const Frame *find_places(const ListingBuilder *builder, uint64_t offset, size_t *ret_n)
{
    return names_places_at(&builder->profile->names, builder->object, offset,
                           builder->hits->function, ret_n);
}

static ListedLine *find_line(ListingBuilder *builder, uint32_t file, uint32_t line)
{
    if (!map_get(&builder->lines, map_key(file, line))) {
        VECTOR_PUSH(&builder->listing->lines, { file, .line = line });
        map_put(&builder->lines, map_key(file, line), builder->listing->lines.n);
    }
    return &builder->listing->lines.items[map_get(&builder->lines, map_key(file, line)) - 1];
}

static void add_line(ListingBuilder *builder, const Hit *hit)
{
    size_t n;
    Frame place = *find_places(builder, hit->offset, &n);

    if (!place.file)
        return;
    for (uint32_t i = 1; i <= CONTEXT_LINES; i++) {
        find_line(builder, place.file, MAX(place.line, i + 1) - i);
        find_line(builder, place.file, MAX(place.line + i, place.line));
    }
    add_cost(&find_line(builder, place.file, place.line)->cost, hit);
}

static char *describe_instruction(const ListingBuilder *builder, const Instruction *instruction,
                                  uint64_t own_start)
{
    const Symbol *symbol =
        instruction->target ? debug_files_find_symbol(builder->files, instruction->target) : NULL;

    if (!symbol || symbol->start == own_start)
        return must_strdup(instruction->text);

    _cleanup_free_ char *name =
        names_demangle(&builder->profile->names, builder->object, symbol->name);
    return must_asprintf("%s <%s>", instruction->text, name);
}

static void add_instruction(ListingBuilder *builder, const Instruction *instruction,
                            const Body *body, uint64_t start)
{
    const Hits *hits = builder->hits;
    uint64_t offset = body->start + instruction->address - start;
    size_t n;

    const Frame *places = find_places(builder, offset, &n);
    ListedInstruction listed = { instruction->address, .place = places[n - 1],
                                 .is_conditional = instruction->is_conditional };

    listed.text = describe_instruction(builder, instruction, start);
    for (size_t i = VECTOR_UPPER_BOUND(&hits->hits, offset, offset + instruction->size - 1);
         i > 0 && hits->hits.items[i - 1].offset >= offset; i--)
        add_cost(&listed.cost, &hits->hits.items[i - 1]);
    listed.branch = hits_count_branch(hits, offset);
    VECTOR_PUSH(&builder->listing->instructions, listed);
    add_line(builder, &(Hit){ .offset = offset });
}

/* Adds the body's instructions. Returns NULL, or the reason why it cannot. */
static const char *add_body(ListingBuilder *builder, const Body *body)
{
    _cleanup_(instructions_free) Instructions instructions = {};
    const Binary *code = debug_files_code(builder->files);
    uint64_t address = 0;
    size_t size = 0;

    if (!code)
        return debug_files_was_replaced(builder->files)
                   ? "another build is at its path now; give --debug-dir with the one that ran"
                   : "the file is gone; give --debug-dir with a copy";

    const uint8_t *bytes = (const uint8_t *)elf_rawfile(code->elf, &size);
    if (body->start > size || body->size > size - body->start ||
        !names_address_of(&builder->profile->names, builder->object, body->start, &address))
        return "the function is not within the file";

    if (!disassemble(code->header.e_machine, bytes + body->start, body->size, address,
                     &instructions))
        return "they are for another kind of processor";

    VECTOR_FOREACH(instruction, &instructions)
        add_instruction(builder, instruction, body, address);
    return NULL;
}

static int compare_lines(const void *left, const void *right)
{
    const ListedLine *a = left, *b = right;

    return COMPARE(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static void read_source(const ListingBuilder *builder, uint32_t file, SourceFile *ret)
{
    const Profile *profile = builder->profile;
    const char *name = interner_text(&profile->names.files, file);

    source_file_read(builder->paths, &profile->names.debug_search->downloader,
                     profile_object(profile, builder->object)->identity, name, ret);
    if (!ret->path && (*name == '<' || streq(name, "(eval)") || streq(name, "-e")))
        diagnose_info(profile->diagnostics, "the source of %s is in no file", name);
    else if (!ret->path)
        diagnose_warning(profile->diagnostics,
                         "cannot read %s; give --source-map OLD=NEW or --source-dir", name);
    else if (source_file_is_newer(ret, name, profile->info.ended_usec))
        diagnose_warning(profile->diagnostics,
                         "%s is newer than the recording, so its lines may have moved", name);
}

/* Lines without text are dropped, unless they have samples. */
static void add_texts(ListingBuilder *builder)
{
    Listing *listing = builder->listing;
    SourceFile source = {};
    uint32_t file = 0;
    size_t kept = 0;

    VECTOR_SORT(&listing->lines, compare_lines);
    VECTOR_FOREACH(line, &listing->lines) {
        if (TAKE_VALUE(file, line->file) != line->file) {
            source_file_done(&source);
            read_source(builder, file, &source);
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
    ListingBuilder builder = {
        paths, profile,         hits,
        ret,   function.object, .files = names_debug_files(&profile->names, function.object)
    };
    const char *problem = NULL;
    bool is_script = frame_traits(object->kind)->is_script;

    if (!builder.files && !is_script)
        return error_set(
            error, -ENODATA,
            "%s is %s, and its code is not kept; 'profctl report --callers' shows its calls",
            function.name, object_is_kernel(object) ? "in the kernel" : "in no readable file");
    if (hits->bodies.n == 0)
        return error_set(error, -ENODATA,
                         "%s is code without symbols; give --debug-dir or $DEBUGINFOD_URLS",
                         function.name);

    for (size_t i = 0; !is_script && i < hits->bodies.n; i++)
        problem = add_body(&builder, &hits->bodies.items[i]) ?: problem;
    VECTOR_FOREACH(hit, &hits->hits)
        add_line(&builder, hit);
    map_free(&builder.lines);
    add_texts(&builder);

    if (ret->lines.n + ret->instructions.n == 0)
        return error_set(error, -ENODATA, "cannot show the code of %s: %s", object->path,
                         problem ?: "its lines are not known");
    if (problem)
        diagnose_warning(profile->diagnostics, "cannot show the instructions of %s: %s",
                         object->path, problem);
    return 0;
}
