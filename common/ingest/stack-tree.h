/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Builds a recording's current segment (a self-contained series of samples; see
 * common/recording/segment.h), storing each symbol, frame and stack in it once. */
#pragma once

#include "common/base/intern.h"
#include "common/recording/writer.h"
#include "common/stream/records.h"
#include "common/unwind/unwind.h"

typedef struct NamedKernelSymbol {
    uint32_t binary;
    uint64_t size;
    char *name;
    uint32_t rank; /* as in a KernelSymbol. It is stored in place of a source file. */
} NamedKernelSymbol;

typedef struct HeldStack {
    uint32_t node;   /* zero if the entry is free, or the stack is empty */
    bool is_retired; /* the node is of `retired`, and not of the current segment */
} HeldStack;

typedef struct StackTree {
    RecordingWriter *writer;
    uint64_t missed_binaries;

    /* Private. */
    Segment segment;
    Map symbols, frames, script_frames, nodes;
    Interner names;           /* of the current segment's JIT and script functions */
    Interner script_files;    /* of the whole recording */
    IdVector script_binaries; /* by the id in `script_files` */
    Interner binaries;        /* their ids are those of their rows */
    uint32_t jit_binary;
    VECTOR(NamedKernelSymbol) kernel_symbols;

    VECTOR(HeldStack) held;
    IdVector free_holds;
    Segment retired;        /* the held stacks of earlier segments */
    SegmentCopies restored; /* from there to the current segment */
} StackTree;

void tree_done(StackTree *tree);

void tree_define_kernel_symbol(StackTree *tree, const char *module, const char *name, uint64_t size,
                               uint32_t rank);

/* Returns the name of the frame's kernel symbol, or "" if it has none. */
const char *tree_kernel_name(const StackTree *tree, KernelFrame frame);

/* Each of these finds or adds a frame, and returns its id. */
uint32_t tree_user_frame(StackTree *tree, const UserFrame *frame);
uint32_t tree_jit_frame(StackTree *tree, const char *name);
/* For JIT code in FILE that tree_name_late() may name under NUMBER. */
uint32_t tree_deferred_frame(StackTree *tree, MappedFile *file, uint32_t number);
uint32_t tree_script_frame(StackTree *tree, uint32_t symbol, uint32_t line);
uint32_t tree_kernel_frame(StackTree *tree, KernelFrame frame);
/* LABELS is one of the LABELS_OF_* paths. */
uint32_t tree_label_frame(StackTree *tree, const char *labels, const char *name);

/* Finds or adds the symbol of a script's function. KIND is that of its binary. */
uint32_t tree_script_symbol(StackTree *tree, const char *kind, const char *file, const char *name);

void tree_name_late(StackTree *tree, uint32_t number, const char *name);

/* Returns the node for a call from PARENT, which is 0 for the outermost frame. */
uint32_t tree_call(StackTree *tree, uint32_t parent, uint32_t frame);

/* A hold keeps a stack for a later sample, even in a later segment. It is never zero. */
uint32_t tree_hold_stack(StackTree *tree, uint32_t node);
void tree_release_stack(StackTree *tree, uint32_t hold);

/* Returns the held stack's node in the current segment. */
uint32_t tree_held_node(StackTree *tree, uint32_t hold);

/* Either of these two may start a new segment, which invalidates all frame and node ids. */
void tree_add_sample(StackTree *tree, const SegmentSample *sample);
void tree_add_branch_stack(StackTree *tree, BranchStack branch_stack,
                           const SegmentBranch *branches);

/* Passes everything that has not been written yet to the writer. */
void tree_flush(StackTree *tree);
