/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a frame of a stack stands for. Views and formats ask for a kind's traits, so that a new
 * kind is one row in frame-kind.c. */
#pragma once

#include "common/recording/rows.h"

typedef enum FrameKind {
    FRAME_NATIVE, /* machine code of a program or a library */
    FRAME_KERNEL,
    FRAME_JIT, /* code that a JIT compiler has named */
    FRAME_PYTHON,
    FRAME_PERL,
    FRAME_LABEL,   /* what a sample is about: a system call, a path, or who ended a wait */
    FRAME_PROCESS, /* the root of a process's stacks */
    FRAME_MARK,    /* a remark, such as "[truncated]" */
} FrameKind;

typedef struct FrameTraits {
    const char *page_class;    /* the class by which the HTML page colours the frame */
    const char *folded_suffix; /* follows the name in folded stacks, for flame graph tools */
    bool has_linker_names;     /* its symbols are to be demangled */
    bool has_debug_files;      /* names and lines can be looked up, if the object has an identity */
    bool is_script;            /* its object is a source file, and its offset a line */
    bool has_file_in_name;     /* a name says too little without the file: "name (file)" */
} FrameTraits;

/* Which frames of a stack a view gets. */
typedef enum FrameChoice {
    FRAMES_ALL,
    FRAMES_NATIVE, /* all but those of scripts */
    FRAMES_SCRIPT, /* of a stack that has a script's frames, only those */
} FrameChoice;

const FrameTraits *frame_traits(FrameKind kind);

/* The kind of all frames in a recording's binary. */
FrameKind frame_kind_of(const BinaryRow *binary);
