/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/ingest/stack-tree.h"

/* Far enough below the format's limits for one more stack of the longest names. */
#define SEGMENT_ITEMS (SEGMENT_ITEMS_MAX / 4)
#define SEGMENT_NAME_BYTES (SEGMENT_NAME_BYTES_MAX / 4)
#define NAME_BYTES_MAX (16 * KIB)
#define FILE_BYTES_MAX 255

/* A program can make up any number of files for the code that it compiles. */
#define SCRIPT_FILES_MAX 65536
#define OTHER_SCRIPT_FILE "?"

#define OFFSET_BITS 40

/* Frames and symbols are looked up by a binary's row or a kernel symbol's number, and an offset. */
static uint64_t place_key(bool in_kernel, uint32_t owner, uint64_t offset)
{
    return (uint64_t)in_kernel << 63 | (uint64_t)owner << OFFSET_BITS | offset;
}

static void clear_segment(StackTree *tree)
{
    segment_clear(&tree->segment);
    map_free(&tree->symbols);
    map_free(&tree->frames);
    map_free(&tree->script_frames);
    map_free(&tree->nodes);
    interner_free(&tree->names);
    segment_copies_done(&tree->restored);
}

void tree_done(StackTree *tree)
{
    clear_segment(tree);
    segment_free(&tree->segment);
    segment_free(&tree->retired);
    vector_free(&tree->held);
    vector_free(&tree->free_holds);
    interner_free(&tree->binaries);
    interner_free(&tree->script_files);
    vector_free(&tree->script_binaries);
    VECTOR_FOREACH(symbol, &tree->kernel_symbols)
        free(symbol->name);
    vector_free(&tree->kernel_symbols);
}

static uint32_t store_binary(StackTree *tree, const char *kind, const char *path,
                             const MappedFile *file)
{
    const Binary *binary = file ? file->binary : NULL;

    /* Even a file that could not be read can be matched later by its build-id. */
    _cleanup_free_ char *mapped_as =
        file && file->identity.build_id_size > 0
            ? build_id_identity(file->identity.build_id, file->identity.build_id_size)
            : NULL;
    BinaryRow row = { kind, mapped_as ?: "", path, 0, 0 };
    if (binary)
        row = (BinaryRow){ kind, binary->identity, path, binary->header.e_machine,
                           binary->header.e_type };

    _cleanup_free_ char *key = must_asprintf("%s %s %s", kind, row.identity, path);
    uint32_t known = interner_count(&tree->binaries);
    uint32_t id = intern(&tree->binaries, binary ? binary->symbols.names_hash : 0, key);
    if (id <= known)
        return id;

    writer_add_binary(tree->writer, &row);
    tree->missed_binaries += streq(kind, BINARY_KIND_MISSED);
    if (binary)
        VECTOR_FOREACH(header, &binary->program_headers)
            writer_add_program_header(tree->writer,
                                      &(ProgramHeaderRow){ id, header->p_type, header->p_flags,
                                                           header->p_offset, header->p_vaddr,
                                                           header->p_filesz, header->p_memsz,
                                                           header->p_align });
    return id;
}

static uint32_t store_file(StackTree *tree, MappedFile *file)
{
    if (!file)
        return store_binary(tree, BINARY_KIND_MEMORY, "[unknown]", NULL);

    if (!file->row) {
        const char *kind = file->binary                                   ? BINARY_KIND_ELF
                           : file->kind == FILE_ON_DISK && !file->is_data ? BINARY_KIND_MISSED
                                                                          : BINARY_KIND_MEMORY;
        file->row = store_binary(tree, kind, file->path, file);
    }
    return file->row;
}

static uint32_t store_symbol(StackTree *tree, uint64_t key, uint32_t binary, const Symbol *symbol)
{
    uint32_t id = (uint32_t)map_get(&tree->symbols, key);

    if (!id) {
        _cleanup_free_ char *name = MUST(strndup(symbol->name, NAME_BYTES_MAX));
        _cleanup_free_ char *file = MUST(strndup(symbol->file ?: "", FILE_BYTES_MAX));

        id = segment_add_symbol(&tree->segment, binary, symbol->start, symbol->size, name);
        segment_set_symbol_file(&tree->segment, id, file);
        map_put(&tree->symbols, key, id);
    }
    return id;
}

static uint32_t add_frame(StackTree *tree, uint64_t key, SegmentFrame frame)
{
    VECTOR_PUSH(&tree->segment.frames, frame);
    map_put(&tree->frames, key, tree->segment.frames.n);
    return (uint32_t)tree->segment.frames.n;
}

uint32_t tree_call(StackTree *tree, uint32_t parent, uint32_t frame)
{
    uint32_t id = (uint32_t)map_get(&tree->nodes, map_key(parent, frame));

    if (!id) {
        VECTOR_PUSH(&tree->segment.nodes, { parent, frame });
        id = (uint32_t)tree->segment.nodes.n;
        map_put(&tree->nodes, map_key(parent, frame), id);
    }
    return id;
}

uint32_t tree_user_frame(StackTree *tree, const UserFrame *frame)
{
    MappedFile *file = frame->file;
    uint32_t binary = store_file(tree, file);

    /* In anonymous memory the offset would be a run-time address. */
    bool has_offset = file && file->kind != FILE_MEMORY && frame->offset < LATE_NAME_OFFSET;
    uint64_t offset = has_offset ? frame->offset : 0, key = place_key(false, binary, offset);

    uint32_t id = (uint32_t)map_get(&tree->frames, key);
    if (!id) {
        SegmentFrame fresh = { binary, 0, offset };
        Symbol symbol;

        if (has_offset && file->binary && binary_find_symbol(file->binary, offset, &symbol)) {
            fresh.symbol =
                store_symbol(tree, place_key(false, binary, symbol.start), binary, &symbol);
            fresh.offset -= symbol.start;
        }
        id = add_frame(tree, key, fresh);
    }
    return id;
}

static uint32_t store_jit_binary(StackTree *tree)
{
    if (!tree->jit_binary)
        tree->jit_binary = store_binary(tree, BINARY_KIND_MEMORY, BINARY_PATH_JIT, NULL);
    return tree->jit_binary;
}

/* JIT code moves, and is gone afterwards, so each function has only one frame. */
uint32_t tree_jit_frame(StackTree *tree, const char *name)
{
    uint32_t binary = store_jit_binary(tree);
    uint64_t key = place_key(false, binary, intern(&tree->names, 0, name));
    uint32_t id = (uint32_t)map_get(&tree->frames, key);

    if (!id) {
        uint32_t symbol = store_symbol(tree, key, binary, &(Symbol){ .size = 1, .name = name });
        id = add_frame(tree, key, (SegmentFrame){ binary, symbol, 0 });
    }
    return id;
}

uint32_t tree_deferred_frame(StackTree *tree, MappedFile *file, uint32_t number)
{
    SegmentFrame frame = { store_file(tree, file), 0, LATE_NAME_OFFSET + number };
    uint64_t key = place_key(false, frame.binary, frame.offset);

    return (uint32_t)map_get(&tree->frames, key) ?: add_frame(tree, key, frame);
}

void tree_name_late(StackTree *tree, uint32_t number, const char *name)
{
    store_jit_binary(tree);
    writer_add_late_name(tree->writer, number, name);
}

static uint32_t store_script_file(StackTree *tree, const char *kind, const char *file)
{
    bool is_full = interner_count(&tree->script_files) >= SCRIPT_FILES_MAX;
    bool is_label = streq(kind, BINARY_KIND_LABEL);
    uint64_t scope = is_label ? 2 : streq(kind, BINARY_KIND_PERL);

    if (is_full && !is_label && !interner_find(&tree->script_files, scope, file))
        file = OTHER_SCRIPT_FILE;

    uint32_t id = intern(&tree->script_files, scope, file);
    if (id > tree->script_binaries.n)
        VECTOR_PUSH(&tree->script_binaries, store_binary(tree, kind, file, NULL));
    return tree->script_binaries.items[id - 1];
}

uint32_t tree_script_symbol(StackTree *tree, const char *kind, const char *file, const char *name)
{
    uint32_t binary = store_script_file(tree, kind, file);
    uint64_t key = place_key(false, binary, intern(&tree->names, 0, name));

    return store_symbol(tree, key, binary, &(Symbol){ .size = 1, .name = name });
}

uint32_t tree_script_frame(StackTree *tree, uint32_t symbol, uint32_t line)
{
    uint32_t id = (uint32_t)map_get(&tree->script_frames, map_key(symbol, line));

    if (!id) {
        VECTOR_PUSH(&tree->segment.frames,
                    { tree->segment.symbols.items[symbol - 1].binary, symbol, line });
        id = (uint32_t)tree->segment.frames.n;
        map_put(&tree->script_frames, map_key(symbol, line), id);
    }
    return id;
}

uint32_t tree_label_frame(StackTree *tree, const char *labels, const char *name)
{
    return tree_script_frame(tree, tree_script_symbol(tree, BINARY_KIND_LABEL, labels, name), 0);
}

static uint32_t store_module(StackTree *tree, const char *module)
{
    return store_binary(tree, BINARY_KIND_KERNEL, *module ? module : "[kernel]", NULL);
}

void tree_define_kernel_symbol(StackTree *tree, const char *module, const char *name, uint64_t size,
                               uint32_t rank)
{
    VECTOR_PUSH(&tree->kernel_symbols,
                { store_module(tree, module), size, must_strdup(name), rank });
}

const char *tree_kernel_name(const StackTree *tree, KernelFrame frame)
{
    return frame.symbol > 0 && frame.symbol <= tree->kernel_symbols.n
               ? tree->kernel_symbols.items[frame.symbol - 1].name
               : "";
}

uint32_t tree_kernel_frame(StackTree *tree, KernelFrame frame)
{
    if (frame.symbol > tree->kernel_symbols.n)
        frame = (KernelFrame){};

    uint64_t key = place_key(true, frame.symbol, frame.offset);
    uint32_t id = (uint32_t)map_get(&tree->frames, key);

    if (!id && frame.symbol) {
        const NamedKernelSymbol *named = &tree->kernel_symbols.items[frame.symbol - 1];
        _cleanup_free_ char *rank = named->rank ? must_asprintf("#%u", named->rank) : NULL;
        Symbol stored = { .size = named->size, .name = named->name, .file = rank };

        uint32_t symbol =
            store_symbol(tree, place_key(true, frame.symbol, 0), named->binary, &stored);
        id = add_frame(tree, key, (SegmentFrame){ named->binary, symbol, frame.offset });
    } else if (!id) {
        id = add_frame(tree, key, (SegmentFrame){ store_module(tree, ""), 0, 0 });
    }
    return id;
}

uint32_t tree_hold_stack(StackTree *tree, uint32_t node)
{
    uint32_t hold = tree->free_holds.n > 0 ? tree->free_holds.items[--tree->free_holds.n]
                                           : (uint32_t)tree->held.n + 1;

    VECTOR_EXTEND(&tree->held, hold);
    tree->held.items[hold - 1] = (HeldStack){ .node = node };
    return hold;
}

void tree_release_stack(StackTree *tree, uint32_t hold)
{
    tree->held.items[hold - 1].node = 0;
    VECTOR_PUSH(&tree->free_holds, hold);
}

uint32_t tree_held_node(StackTree *tree, uint32_t hold)
{
    HeldStack *held = &tree->held.items[hold - 1];

    if (TAKE_VALUE(held->is_retired, false))
        held->node =
            segment_copy_stack(&tree->segment, &tree->retired, held->node, &tree->restored);
    return held->node;
}

static void retire_held_stacks(StackTree *tree)
{
    _cleanup_(segment_free) Segment earlier = TAKE_VALUE(tree->retired, (Segment){});
    _cleanup_(segment_copies_done) SegmentCopies of_earlier = {}, of_current = {};

    VECTOR_FOREACH(held, &tree->held)
        if (TAKE_VALUE(held->is_retired, true))
            held->node = segment_copy_stack(&tree->retired, &earlier, held->node, &of_earlier);
        else
            held->node =
                segment_copy_stack(&tree->retired, &tree->segment, held->node, &of_current);
}

static void end_full_segment(StackTree *tree)
{
    const Segment *segment = &tree->segment;

    if (MAX(segment->samples.n, segment->branch_stacks.n) >= SEGMENT_ITEMS ||
        MAX(segment->nodes.n, segment->frames.n) >= SEGMENT_ITEMS ||
        segment->branches.n >= SEGMENT_BRANCHES_MAX / 2 ||
        MAX(segment->names.n, segment->files.n) >= SEGMENT_NAME_BYTES) {
        tree_flush(tree);
        writer_end_segment(tree->writer);
        retire_held_stacks(tree);
        clear_segment(tree);
    }
}

void tree_add_sample(StackTree *tree, const SegmentSample *sample)
{
    VECTOR_PUSH(&tree->segment.samples, *sample);
    end_full_segment(tree);
}

void tree_add_branch_stack(StackTree *tree, BranchStack branch_stack, const SegmentBranch *branches)
{
    branch_stack.first_branch = (uint32_t)tree->segment.branches.n;
    VECTOR_PUSH(&tree->segment.branch_stacks, branch_stack);
    for (uint32_t i = 0; i < branch_stack.n_branches; i++)
        VECTOR_PUSH(&tree->segment.branches, branches[i]);
    end_full_segment(tree);
}

void tree_flush(StackTree *tree)
{
    writer_add_block(tree->writer, &tree->segment);
}
