/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Resolves the frames of a profile's current segment to objects, functions and inlined calls. */
#include "client/analysis/profile.h"

uint32_t profile_binary_object(const Profile *profile, uint32_t binary)
{
    return profile->object_of_binary.items[binary - 1];
}

uint32_t profile_frame_object(const Profile *profile, uint32_t frame)
{
    return profile_binary_object(profile, profile->segment.frames.items[frame - 1].binary);
}

uint64_t profile_frame_offset(const Profile *profile, uint32_t frame)
{
    return segment_frame_offset(&profile->segment, &profile->segment.frames.items[frame - 1]);
}

bool profile_frame_is_script(const Profile *profile, uint32_t frame)
{
    return frame_traits(profile_object(profile, profile_frame_object(profile, frame))->kind)
        ->is_script;
}

bool profile_frame_is_label(const Profile *profile, uint32_t frame)
{
    return profile_object(profile, profile_frame_object(profile, frame))->kind == FRAME_LABEL;
}

/* Debug files can have several names within bounds that have none. */
static uint32_t function_of_symbol(Profile *profile, uint32_t frame, uint32_t id)
{
    const Segment *segment = &profile->segment;
    const SegmentSymbol *stored = &segment->symbols.items[id - 1];
    uint32_t *function = &profile->function_of_symbol.items[id - 1];
    Symbol symbol = { stored->start, stored->size, segment_symbol_name(segment, stored),
                      .file = segment_symbol_file(segment, stored) };

    if (!*function || !*symbol.name)
        *function = names_function_at(&profile->names, profile_frame_object(profile, frame),
                                      profile_frame_offset(profile, frame), &symbol);
    return *function;
}

uint32_t profile_frame_function(Profile *profile, uint32_t frame)
{
    uint32_t *function = &profile->place_of_frame.items[frame - 1].function;
    uint32_t symbol = profile->segment.frames.items[frame - 1].symbol;

    if (*function)
        return *function;
    if (symbol)
        *function = function_of_symbol(profile, frame, symbol);
    else
        *function = names_function_at(&profile->names, profile_frame_object(profile, frame),
                                      profile_frame_offset(profile, frame), NULL);
    return *function;
}

const Frame *profile_frame_places(Profile *profile, uint32_t frame, size_t *ret_n)
{
    return names_places_at(&profile->names, profile_frame_object(profile, frame),
                           profile_frame_offset(profile, frame),
                           profile_frame_function(profile, frame), ret_n);
}

/* The frames of the calls that are inlined in one frame. */
typedef struct Inlined {
    bool is_known;
    uint32_t first, n;
} Inlined;

static Inlined add_inlined_frames(Profile *profile, uint32_t frame)
{
    Segment *segment = &profile->segment;
    Inlined inlined = { true, (uint32_t)segment->frames.n + 1, 0 };
    size_t n;

    const Frame *places = profile_frame_places(profile, frame, &n);
    profile->place_of_frame.items[frame - 1] = places[0];
    while (++inlined.n < n) {
        VECTOR_PUSH(&segment->frames, segment->frames.items[frame - 1]);
        VECTOR_PUSH(&profile->place_of_frame, places[inlined.n]);
    }
    inlined.n--;
    return inlined;
}

static void add_inlined_calls(Profile *profile)
{
    Segment *segment = &profile->segment;
    _cleanup_vector_ __typeof__(segment->nodes) old = segment->nodes;
    _cleanup_free_ Inlined *by_frame = must_calloc(segment->frames.n + 1, sizeof *by_frame);
    _cleanup_free_ uint32_t *innermost = must_calloc(old.n + 1, sizeof *innermost);

    segment->nodes = (__typeof__(old)){};
    for (size_t id = 1; id <= old.n; id++) {
        SegmentNode node = old.items[id - 1];
        Inlined *inlined = &by_frame[node.frame];

        if (!inlined->is_known)
            *inlined = add_inlined_frames(profile, node.frame);
        VECTOR_PUSH(&segment->nodes, { innermost[node.parent], node.frame });
        for (uint32_t i = 0; i < inlined->n; i++)
            VECTOR_PUSH(&segment->nodes, { (uint32_t)segment->nodes.n, inlined->first + i });
        innermost[id] = (uint32_t)segment->nodes.n;
    }
    VECTOR_FOREACH(sample, &segment->samples)
        sample->stack = innermost[sample->stack];
}

void profile_begin_frames(Profile *profile)
{
    profile->place_of_frame.n = profile->function_of_symbol.n = 0;
    VECTOR_EXTEND(&profile->place_of_frame, profile->segment.frames.n);
    VECTOR_EXTEND(&profile->function_of_symbol, profile->segment.symbols.n);
    if (profile->shows_inlined)
        add_inlined_calls(profile);
}

void profile_choose_frames(Profile *profile)
{
    Segment *segment = &profile->segment;
    _cleanup_vector_ __typeof__(segment->nodes) old =
        TAKE_VALUE(segment->nodes, (__typeof__(segment->nodes)){});
    _cleanup_free_ uint32_t *replacement = must_calloc(old.n + 1, sizeof *replacement);
    _cleanup_free_ bool *is_in_script = must_calloc(old.n + 1, sizeof *is_in_script);
    /* By node: the replacement of the nearest label above it, where another stack begins. */
    _cleanup_free_ uint32_t *root = must_calloc(old.n + 1, sizeof *root);
    bool wants_script = profile->frames == FRAMES_SCRIPT;

    for (size_t id = 1; id <= old.n; id++) {
        SegmentNode node = old.items[id - 1];
        bool is_script = profile_frame_is_script(profile, node.frame);
        bool starts_script = is_script && !is_in_script[node.parent];

        bool is_label = profile_frame_is_label(profile, node.frame);

        is_in_script[id] = !is_label && (is_script || is_in_script[node.parent]);
        replacement[id] = replacement[node.parent];
        root[id] = is_label ? (uint32_t)segment->nodes.n + 1 : root[node.parent];
        if (is_script != wants_script && is_in_script[id])
            continue;

        VECTOR_PUSH(&segment->nodes,
                    { starts_script ? root[id] : replacement[node.parent], node.frame });
        replacement[id] = (uint32_t)segment->nodes.n;
    }
    VECTOR_FOREACH(sample, &segment->samples)
        sample->stack = replacement[sample->stack];
}

/* Ends each stack at its innermost frame outside the kernel. A kernel thread has none, and keeps
 * its stack. */
void profile_fold_kernel(Profile *profile)
{
    Segment *segment = &profile->segment;
    _cleanup_free_ uint32_t *caller = must_calloc(segment->nodes.n + 1, sizeof *caller);

    for (uint32_t id = 1; id <= segment->nodes.n; id++) {
        const SegmentNode *node = &segment->nodes.items[id - 1];
        uint32_t object = profile_frame_object(profile, node->frame);

        caller[id] = object_is_kernel(profile_object(profile, object)) ? caller[node->parent] : id;
    }
    VECTOR_FOREACH(sample, &segment->samples)
        sample->stack = caller[sample->stack] ?: sample->stack;
}
