/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/formats/perf-data/layout.h"

#include <elf.h>
#include <inttypes.h>

#include "client/formats/perf-data/names-file.h"
#include "common/base/text.h"

#define USER_START UINT64_C(0x100000000000)
#define PAGE (4 * KIB)
#define SPACING (2 * MIB)

/* Each module starts with room for its anchor, and for frames that have no symbol. */
#define UNNAMED_OFFSET 16
#define FUNCTIONS_OFFSET 32

/* perf takes a bracket for the start of a module. */
#define NAME_WITHOUT_BRACKETS "unknown"

void layout_done(Layout *layout)
{
    VECTOR_FOREACH(object, &layout->objects) {
        vector_free(&object->regions);
        vector_free(&object->code);
    }
    vector_free(&layout->objects);
    interner_free(&layout->names);
    interner_free(&layout->functions);
    vector_free(&layout->offsets);
}

static uint32_t number_function(Layout *layout, const Profile *profile, uint32_t frame)
{
    const Segment *segment = &profile->segment;
    uint32_t id = segment->frames.items[frame - 1].symbol;
    const SegmentSymbol *symbol = id ? &segment->symbols.items[id - 1] : NULL;

    return symbol ? intern(&layout->functions,
                           map_key(profile_frame_object(profile, frame), (uint32_t)symbol->size),
                           segment_symbol_name(segment, symbol))
                  : 0;
}

/* Returns the frame's id in the layout's `names`. */
static uint32_t number_name(Layout *layout, const Profile *profile, uint32_t frame)
{
    const Segment *segment = &profile->segment;
    uint32_t id = segment->frames.items[frame - 1].symbol;
    _cleanup_free_ char *name =
        names_demangle(&profile->names, profile_frame_object(profile, frame),
                       id ? segment_symbol_name(segment, &segment->symbols.items[id - 1]) : "");

    return intern(&layout->names, 0, name);
}

static void note_frame(Layout *layout, const Profile *profile, uint32_t frame)
{
    const SegmentFrame *raw = &profile->segment.frames.items[frame - 1];
    uint32_t id = profile_frame_object(profile, frame);

    VECTOR_EXTEND(&layout->objects, id);
    PlacedObject *object = &layout->objects.items[id - 1];
    if (is_in_names_file(profile_object(profile, id))) {
        number_name(layout, profile, frame);
        return;
    }

    object->is_seen = true;
    if (!object_is_kernel(profile_object(profile, id))) {
        object->extent = MAX(object->extent, segment_frame_offset(&profile->segment, raw) + 1);
    } else if (number_function(layout, profile, frame) > layout->offsets.n) {
        uint32_t size = (uint32_t)profile->segment.symbols.items[raw->symbol - 1].size;

        VECTOR_PUSH(&layout->offsets, FUNCTIONS_OFFSET + object->extent);
        object->extent += round_up(size ?: 1, UNNAMED_OFFSET);
    }
}

static void note_program_headers(Layout *layout, const Profile *profile)
{
    const Recording *recording = profile->recording;
    _cleanup_(map_free) Map described_by = {};

    VECTOR_FOREACH(header, &recording->program_headers) {
        uint32_t id = profile_binary_object(profile, header->binary);

        VECTOR_EXTEND(&layout->objects, id);
        PlacedObject *object = &layout->objects.items[id - 1];
        if (object->code.n == 0)
            map_put(&described_by, id, header->binary);
        if (map_get(&described_by, id) != header->binary || header->type != PT_LOAD ||
            !(header->flags & PF_X))
            continue;

        VECTOR_PUSH(&object->code, *header);
        object->is_fixed = recording->binaries.items[header->binary - 1].elf_type == ET_EXEC;
    }
}

/* As the kernel would map it. Returns the bytes used from BASE on. */
static uint64_t place_binary(PlacedObject *object, uint64_t base)
{
    uint64_t end = 0;

    if (object->code.n == 0)
        VECTOR_PUSH(&object->code, { .file_size = object->extent });
    VECTOR_FOREACH(header, &object->code) {
        uint64_t before = header->address % PAGE;
        Region region = { (object->is_fixed ? 0 : base) + header->address - before,
                          round_up(before + header->file_size, PAGE), header->offset - before };

        VECTOR_PUSH(&object->regions, region);
        end = MAX(end, header->address - before + region.length);
    }
    return object->is_fixed ? 0 : round_up(end, SPACING);
}

static uint64_t place_module(PlacedObject *object, uint64_t base)
{
    VECTOR_PUSH(&object->regions, { base, round_up(FUNCTIONS_OFFSET + object->extent, PAGE), 0 });
    return object->regions.items->length;
}

static void place_objects(Layout *layout, const Profile *profile)
{
    uint64_t user = USER_START, kernel = LAYOUT_KERNEL_START + PAGE;

    for (uint32_t id = 1; id <= layout->objects.n; id++)
        if (is_kernel_proper(profile_object(profile, id)))
            kernel += place_module(&layout->objects.items[id - 1], LAYOUT_KERNEL_START);

    for (uint32_t id = 1; id <= layout->objects.n; id++) {
        const ProfileObject *object = profile_object(profile, id);
        PlacedObject *placed = &layout->objects.items[id - 1];

        if (!placed->is_seen || placed->regions.n > 0 || streq(object->path, NAME_UNKNOWN))
            continue;
        if (object_is_kernel(object))
            kernel += place_module(placed, kernel);
        else
            user += place_binary(placed, user);
    }
    layout->names_region =
        (Region){ user, round_up(names_file_offset(interner_count(&layout->names) + 1), PAGE), 0 };
}

void layout_make(Layout *layout, Profile *profile)
{
    while (profile_next_recording(profile)) {
        note_program_headers(layout, profile);
        while (profile_next_segment(profile))
            for (uint32_t frame = 1; frame <= profile->segment.frames.n; frame++)
                note_frame(layout, profile, frame);
    }
    place_objects(layout, profile);
}

/* A running recording may have grown since the layout was made. */
uint64_t layout_address(Layout *layout, const Profile *profile, uint32_t frame)
{
    const SegmentFrame *raw = &profile->segment.frames.items[frame - 1];
    uint64_t offset = segment_frame_offset(&profile->segment, raw);
    uint32_t id = profile_frame_object(profile, frame);

    if (id > layout->objects.n)
        return 0;
    if (is_in_names_file(profile_object(profile, id))) {
        offset = names_file_offset(number_name(layout, profile, frame));
        return offset < layout->names_region.length ? layout->names_region.start + offset : 0;
    }
    if (object_is_kernel(profile_object(profile, id))) {
        uint32_t function = number_function(layout, profile, frame);

        offset = function == 0 || function > layout->offsets.n
                     ? UNNAMED_OFFSET
                     : layout->offsets.items[function - 1] + raw->offset;
    }
    VECTOR_FOREACH(region, &layout->objects.items[id - 1].regions)
        if (offset - region->offset < region->length)
            return region->start + offset - region->offset;
    return 0;
}

static void print_symbol(uint64_t address, const char *name, const ProfileObject *module,
                         FILE *stream)
{
    _cleanup_free_ char *safe_name = text_escape(*name ? name : NAME_WITHOUT_BRACKETS);
    _cleanup_free_ char *safe_module = text_escape(module->path);
    bool is_proper = is_kernel_proper(module);

    fprintf(stream, "%016" PRIx64 " T %s%s%s\n", address, safe_name, is_proper ? "" : "\t",
            is_proper ? "" : safe_module);
}

void layout_print_kallsyms(const Layout *layout, const Profile *profile, FILE *stream)
{
    fprintf(stream, "%016" PRIx64 " T " LAYOUT_KERNEL_ANCHOR "\n", LAYOUT_KERNEL_START);
    for (uint32_t id = 1; id <= layout->objects.n; id++) {
        const ProfileObject *module = profile_object(profile, id);
        const Region *region = layout->objects.items[id - 1].regions.items;

        if (!object_is_kernel(module) || !region)
            continue;
        print_symbol(region->start + UNNAMED_OFFSET, "", module, stream);
        for (uint32_t function = 1; function <= layout->offsets.n; function++)
            if (interner_scope(&layout->functions, function) >> 32 == id)
                print_symbol(region->start + layout->offsets.items[function - 1],
                             interner_text(&layout->functions, function), module, stream);
    }
}
