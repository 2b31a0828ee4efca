/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where a language's runtime keeps its state in a process's memory. A recorder works this out from
 * the runtime's binary, and the collector's BPF program follows it at each sample. That program
 * includes this file too, so it uses only the kernel's types.
 *
 * The BPF program takes a layout as no more than distances between words of the sampled task's own
 * memory. So a wrong or hostile one can spoil only the samples of its process. */
#pragma once

#include <linux/types.h>

typedef enum RuntimeKind {
    RUNTIME_NONE,
    RUNTIME_PYTHON,
    RUNTIME_PERL,
    RUNTIME_GO,
} RuntimeKind;

/* The offsets of members in CPython's structures. contrib/interpreter-offsets.py names the member
 * behind each. One that a version lacks is zero. */
typedef struct PythonOffsets {
    __u32 first_interpreter, next_interpreter;
    __u32 first_thread, next_thread, thread_id, thread_frame;
    __u32 c_frame_current, c_frame_previous;
    __u32 frame_previous, frame_code, frame_instruction, frame_marker, frame_copy;
    __u32 object_type;
    __u32 code_name, code_file, code_lines, code_first_line, code_instructions, code_copies;
    __u32 bytes_size, bytes_data;
    __u32 string_length, string_state, string_data;
} PythonOffsets;

typedef struct PythonLayout {
    __s64 code_type;  /* the distance from the anchor to PyCode_Type */
    __u32 minor;      /* of the version */
    __u32 kind_shift; /* the position of the bit fields in a string's state that give its form */
    __u32 frame_bytes, code_bytes; /* how much of each structure holds the members above */
    PythonOffsets offsets;
} PythonLayout;

/* The same for perl's structures, with the constants that go with them. */
typedef struct PerlOffsets {
    __u32 interpreter_bytes, statement, operation, stack, phase, phase_run;
    __u32 stack_contexts, stack_index, stack_previous;
    __u32 context_bytes, context_type, context_flags, context_statement, context_return,
        context_sub;
    __u32 type_mask, type_sort, type_sub, type_format, type_eval;
    __u32 op_next, op_require, op_do_file, op_eval;
    __u32 sub_flags, flag_named, sub_glob, sub_package;
    __u32 glob_name, glob_package, package_name, package_name_count;
    __u32 key_length, key_data;
    __u32 statement_line, statement_file;
} PerlOffsets;

typedef struct PerlLayout {
    __s64 thread_slot; /* from the thread pointer to its interpreter; zero if it is unknown */
    PerlOffsets offsets;
} PerlLayout;

typedef struct GoLayout {
    __s64 thread_slot; /* the distance from the thread pointer to its goroutine; zero if unknown */
    __u32 has_cgo;
} GoLayout;

/* It has no padding, so two can be compared by their bytes. */
typedef struct RuntimeLayout {
    /* The address of _PyRuntime, of PL_curinterp, or of a Go program's first function. */
    __u64 anchor;
    __u64 kind;
    union {
        PerlLayout perl; /* the largest is first, so that an initializer zeroes them all */
        PythonLayout python;
        GoLayout go;
    };
} RuntimeLayout;
