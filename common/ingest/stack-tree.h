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

typedef struct StackTree {
    RecordingWriter *writer;
    uint64_t missed_binaries;

    /* Private. */
    Segment segment;
    Map symbols, frames, nodes;
    Interner jit_names; /* of the current segment */
    Interner binaries;  /* their ids are those of their rows */
    uint32_t jit_binary;
    VECTOR(NamedKernelSymbol) kernel_symbols;
} StackTree;

void tree_done(StackTree *tree);

void tree_define_kernel_symbol(StackTree *tree, const char *module, const char *name, uint64_t size,
                               uint32_t rank);

/* Returns the name of the frame's kernel symbol, or "" if it has none. */
const char *tree_kernel_name(const StackTree *tree, KernelFrame frame);

/* Each of these three finds or adds a frame, and returns its id. */
uint32_t tree_user_frame(StackTree *tree, const UserFrame *frame);
uint32_t tree_jit_frame(StackTree *tree, const char *name);
uint32_t tree_kernel_frame(StackTree *tree, KernelFrame frame);

/* Returns the node for a call from PARENT, which is 0 for the outermost frame. */
uint32_t tree_call(StackTree *tree, uint32_t parent, uint32_t frame);

/* Either of these two may start a new segment, which invalidates all frame and node ids. */
void tree_add_sample(StackTree *tree, const SegmentSample *sample);
void tree_add_branch_stack(StackTree *tree, BranchStack branch_stack,
                           const SegmentBranch *branches);

/* Passes everything that has not been written yet to the writer. */
void tree_flush(StackTree *tree);
