/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The view of `annotate`: a function's listing as text or JSON. Shares are relative to the
 * function's total. */
#include <inttypes.h>

#include "client/analysis/listing.h"
#include "client/ui/views/text.h"
#include "client/util/format.h"
#include "common/base/text.h"

/* A listing of up to this many rows is shown in full. A longer one shows only rows near a
 * sample. */
#define FEW_ROWS 60
#define CONTEXT_ROWS 3
#define RUNS_WORTH_TELLING 5

typedef struct Annotation {
    Hits hits;
    Listing listing;
} Annotation;

static json_object *cost_to_json(const Hits *hits, CodeCost cost)
{
    json_object *json = json_new_object();

    json_set_number(json, "self", cost_share(cost.self, hits->costs.total));
    json_set_number(json, "calls", cost_share(cost.calls, hits->costs.total));
    json_set_integer(json, "samples", cost.samples);
    return json;
}

static json_object *instruction_to_json(const Names *names, const Hits *hits,
                                        const ListedInstruction *instruction)
{
    json_object *json = cost_to_json(hits, instruction->cost);

    json_set_integer(json, "address", instruction->address);
    json_set_text(json, "text", instruction->text);
    json_set_text(json, "function", names_function(names, instruction->place.function)->name);
    if (instruction->place.file) {
        json_set_text(json, "file", interner_text(&names->files, instruction->place.file));
        json_set_integer(json, "line", instruction->place.line);
    }
    if (instruction->branch.runs > 0)
        json_set_integer(json, "runs", instruction->branch.runs);
    if (instruction->branch.runs > 0 && instruction->is_conditional)
        json_set_number(json, "taken",
                        (double)instruction->branch.taken_weight /
                            (double)instruction->branch.weight);
    return json;
}

static void print_as_json(const ViewSpec *spec, const Profile *profile, const void *data, FILE *out)
{
    const Annotation *annotation = data;
    const Hits *hits = &annotation->hits;
    const Listing *listing = &annotation->listing;
    json_object *json = heading_to_json(profile), *function = json_new_object();
    json_object *lines = json_new_array(), *instructions = json_new_array();

    VECTOR_FOREACH(line, &listing->lines) {
        json_object *one = cost_to_json(hits, line->cost);

        json_set_text(one, "file", interner_text(&profile->names.files, line->file));
        json_set_integer(one, "line", line->line);
        json_set_text(one, "text", line->text);
        json_append(lines, one);
    }
    VECTOR_FOREACH(instruction, &listing->instructions)
        json_append(instructions, instruction_to_json(&profile->names, hits, instruction));

    json_set_function(function, &profile->names, hits->function);
    json_set_costs(function, profile, &hits->costs, hits->all);
    json_set(json, "function", function);
    json_set(json, "lines", lines);
    json_set(json, "instructions", instructions);
    write_json_line(json, out);
}

static void add_cost(Table *table, const Hits *hits, CodeCost cost)
{
    const uint64_t weights[] = { cost.self, cost.calls };

    ARRAY_FOREACH(weight, weights)
        if (*weight > 0)
            table_add_share(table, *weight, hits->costs.total);
        else
            table_add(table, "%s", "");
}

static void add_gap(Table *table)
{
    for (size_t i = 0; i < table->columns.n; i++)
        table_add(table, "%s", i == 2 ? "..." : "");
}

/* COSTS are STRIDE bytes apart. */
static bool is_shown(const ViewSpec *spec, const CodeCost *costs, size_t stride, size_t n,
                     size_t index)
{
    for (size_t i = index - MIN(index, CONTEXT_ROWS); i <= index + CONTEXT_ROWS && i < n; i++)
        if (((const CodeCost *)((const char *)costs + i * stride))->samples > 0)
            return true;
    return spec->shows_all_code || n <= FEW_ROWS;
}

static void print_file(const ViewSpec *spec, const Profile *profile, const Hits *hits,
                       const ListedLine *lines, size_t n, FILE *out)
{
    _cleanup_(table_done) Table table = {};
    uint32_t last = 0;

    table_add_column(&table, "Self", ALIGN_RIGHT);
    table_add_column(&table, "Calls", ALIGN_RIGHT);
    table_add_column(&table, "Line", ALIGN_RIGHT);
    table_add_column(&table, interner_text(&profile->names.files, lines->file), ALIGN_LEFT);
    for (size_t i = 0; i < n; i++) {
        if (!is_shown(spec, &lines->cost, sizeof *lines, n, i))
            continue;
        if (last && lines[i].line != last + 1)
            add_gap(&table);
        add_cost(&table, hits, lines[i].cost);
        table_add(&table, "%u", last = lines[i].line);
        table_add(&table, "%s", lines[i].text ?: "");
    }
    if (last) {
        putc('\n', out);
        table_write(&table, out);
    }
}

static void add_instruction(Table *table, const Names *names, const Hits *hits,
                            const ListedInstruction *instruction, bool is_new_place)
{
    const Frame *place = &instruction->place;

    add_cost(table, hits, instruction->cost);
    table_add(table, "%" PRIx64, instruction->address);
    if (hits->paths.ranges.n > 0)
        table_add(
            table, "%s",
            instruction->is_conditional && instruction->branch.runs >= RUNS_WORTH_TELLING
                ? format_share(instruction->branch.taken_weight, instruction->branch.weight).text
                : "");
    if (is_new_place && place->file)
        table_add(table, "%s:%u", basename(interner_text(&names->files, place->file)), place->line);
    else
        table_add(table, "%s", "");
    table_add(table, "%s", instruction->text);
}

static void print_instructions(const ViewSpec *spec, const Profile *profile, const Hits *hits,
                               const Listing *listing, FILE *out)
{
    _cleanup_(table_done) Table table = {};
    const ListedInstruction *all = listing->instructions.items, *last = NULL;

    table_add_column(&table, "Self", ALIGN_RIGHT);
    table_add_column(&table, "Calls", ALIGN_RIGHT);
    table_add_column(&table, "Address", ALIGN_RIGHT);
    if (hits->paths.ranges.n > 0)
        table_add_column(&table, "Taken", ALIGN_RIGHT);
    table_add_column(&table, listing->lines.n > 0 ? "Line" : "", ALIGN_LEFT);
    table_add_column(&table, "Instruction", ALIGN_LEFT);

    VECTOR_FOREACH(instruction, &listing->instructions) {
        if (!is_shown(spec, &all->cost, sizeof *all, listing->instructions.n, instruction - all))
            continue;
        if (last && instruction != last + 1)
            add_gap(&table);
        add_instruction(&table, &profile->names, hits, instruction,
                        !last || instruction != last + 1 ||
                            last->place.line != instruction->place.line ||
                            last->place.file != instruction->place.file);
        last = instruction;
    }
    putc('\n', out);
    table_write(&table, out);
}

static void print_as_text(const ViewSpec *spec, const Profile *profile, const void *data, FILE *out)
{
    const Annotation *annotation = data;
    const Hits *hits = &annotation->hits;
    const Listing *listing = &annotation->listing;
    const ProfileFunction *function = names_function(&profile->names, hits->function);
    _cleanup_free_ char *shown = function_shown_name(&profile->names, hits->function),
                        *name = text_escape(shown);
    _cleanup_free_ char *path = text_escape(profile_object(profile, function->object)->path);

    heading_print(profile, out);
    fprintf(out, "%s in %s\n%.2f%% in total, %.2f%% self. The shares below are of that total.\n",
            name, path, 100 * cost_share(hits->costs.total.weight, hits->all),
            100 * cost_share(hits->costs.self.weight, hits->all));

    for (size_t start = 0, end; start < listing->lines.n; start = end) {
        end = VECTOR_UPPER_BOUND(&listing->lines, file, listing->lines.items[start].file);
        print_file(spec, profile, hits, listing->lines.items + start, end - start, out);
    }
    if (listing->instructions.n > 0)
        print_instructions(spec, profile, hits, listing, out);
}

static int read_profile(const ViewSpec *spec, Profile *profile, void *data, Error *error)
{
    Annotation *annotation = data;

    /* A listing has inlined code in any case, as part of the function that it is in. */
    profile->shows_inlined = false;
    int r = hits_read(profile, spec->function, &annotation->hits, error);
    if (r < 0)
        return r;
    return listing_make(&spec->sources, profile, &annotation->hits, &annotation->listing, error);
}

static void data_done(void *data)
{
    Annotation *annotation = data;

    hits_done(&annotation->hits);
    listing_done(&annotation->listing);
}

const View view_annotate = { sizeof(Annotation), read_profile, print_as_text, print_as_json,
                             data_done };
