/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Walks the contexts of a Perl interpreter, as its caller() does. A context has the statement that
 * entered it, so each frame gets its line from the context inside it. */
#pragma once

#include "daemon/shared/runtime/steps.h"

/* Loops and blocks have contexts too. */
#define PERL_STEPS_MAX (4 * SCRIPT_FRAMES_MAX)
/* In the flags of an eval's context: the type of the operation that made it. */
#define EVAL_OPERATION_SHIFT 7
/* In the byte that follows a key's NUL. Without it, the key is Latin-1. */
#define KEY_IS_UTF8 1

/* Outputs the hash key (HEK) at ADDRESS. Returns the index of its text, or SCRIPT_NO_TEXT. */
WALK_FUNCTION __u32 perl_add_key(RuntimeWalk *walk, __u64 address)
{
    if (!walk || !address)
        return SCRIPT_NO_TEXT;

    const PerlOffsets *at = &walk->layout.perl.offsets;
    __u32 known = find_text(walk, address);
    if (known)
        return known;

    if (!read_string_object(walk, address, at->key_data))
        return SCRIPT_NO_TEXT;

    __u64 size = (__u32)member(walk, at->key_length), flags = at->key_data + size + 1;
    if ((flags | 7) < walk->object_size)
        walk->word = member(walk, flags);
    else
        read_task(walk, &walk->word, 1, address + flags);
    return walk_add_text(walk, address, at->key_data, size, walk->word & KEY_IS_UTF8 ? 0 : 1);
}

/* Returns the key with the name of the package (stash) at ADDRESS. Every value starts with a
 * pointer to its body. */
static inline __u64 find_package_name(RuntimeWalk *walk, __u64 address)
{
    const PerlOffsets *at = &walk->layout.perl.offsets;
    __u64 body = address ? read_word(walk, address) : 0;
    if (!body || !read_object(walk, body, (at->package_name_count | 7) + 1))
        return 0;

    /* A package with several names has an array of them. */
    __u64 name = member(walk, at->package_name);
    return (__u32)member(walk, at->package_name_count) ? read_word(walk, name) : name;
}

/* Gives `frame` the name of the sub at ADDRESS. */
static inline void name_perl_sub(RuntimeWalk *walk, __u64 address)
{
    const PerlOffsets *at = &walk->layout.perl.offsets;
    if (!read_object(walk, read_word(walk, address), (at->sub_flags | 7) + 1))
        return;

    /* A sub has its name and package either itself, or in a glob. */
    __u64 name = member(walk, at->sub_glob), package = member(walk, at->sub_package);
    if (name && !(member(walk, at->sub_flags) & at->flag_named)) {
        read_object(walk, read_word(walk, name), at->glob_package + 8);
        name = member(walk, at->glob_name);
        package = member(walk, at->glob_package);
    }

    walk->frame.name = (__u16)perl_add_key(walk, name);
    walk->frame.package = (__u16)perl_add_key(walk, find_package_name(walk, package));
}

/* The file is the statement's and not the sub's, as a #line comment can change it. */
static inline void output_perl_frame(RuntimeWalk *walk, const ScriptStep *step)
{
    const PerlOffsets *at = &walk->layout.perl.offsets;

    read_object(walk, step->position, at->statement_file + 8);
    walk->frame =
        (ScriptFrame){ .body = (__u16)step->kind, .line = (__u32)member(walk, at->statement_line) };
    walk->frame.file = (__u16)walk_add_string(walk, member(walk, at->statement_file));
    if (step->kind == SCRIPT_FUNCTION)
        name_perl_sub(walk, step->function);
    output_frame(walk);
}

/* Returns whether the second pass is done. */
WALK_FUNCTION int perl_output_step(RuntimeWalk *walk)
{
    if (!walk)
        return true;

    const ScriptStep *step = next_step(walk);
    if (step->kind == STEP_LOOP)
        output_loop(walk, 0);
    else
        output_perl_frame(walk, step);
    return end_step(walk);
}

static long output_perl_step(__u32 index, RuntimeWalk **context)
{
    return perl_output_step(*context) != 0;
}

/* Moves to the stack (PERL_SI) at ADDRESS. Magic, sorting and signals each start another. */
static inline void enter_perl_stack(RuntimeWalk *walk, __u64 address)
{
    const PerlOffsets *at = &walk->layout.perl.offsets;
    PerlWalk *perl = &walk->perl;

    perl->stack = address;
    perl->contexts = read_word(walk, address + at->stack_contexts);
    perl->index = perl->contexts ? (__s32)read_half_word(walk, address + at->stack_index) : -1;
}

/* Returns what the context that was last read runs, or -1 for a loop or a block. */
static inline int perl_context_body(const RuntimeWalk *walk, __u32 type)
{
    const PerlOffsets *at = &walk->layout.perl.offsets;
    __u32 operation = (__u16)member(walk, at->context_flags) >> EVAL_OPERATION_SHIFT;

    if (type == at->type_sub || type == at->type_format)
        return SCRIPT_FUNCTION;
    if (type == at->type_eval && (operation == at->op_require || operation == at->op_do_file))
        return SCRIPT_REQUIRED_FILE;
    return type == at->type_eval && operation == at->op_eval ? SCRIPT_EVAL_STRING : -1;
}

static long visit_perl_context(__u32 index, RuntimeWalk **context)
{
    RuntimeWalk *walk = *context;
    const PerlOffsets *at = &walk->layout.perl.offsets;
    PerlWalk *perl = &walk->perl;

    if (perl->index < 0) {
        __u64 previous = read_word(walk, perl->stack + at->stack_previous);

        perl->has_ended = !previous;
        if (previous)
            enter_perl_stack(walk, previous);
        return !previous;
    }
    if (!read_stacked_object(walk, perl->contexts + (__u64)perl->index-- * at->context_bytes,
                             at->context_bytes))
        return 1;

    __u32 type = member(walk, at->context_type) & at->type_mask;
    int body = perl_context_body(walk, type);
    if (body < 0)
        return type == at->type_sort && !add_loop(walk, 0);

    __u64 statement = perl->statement, next = member(walk, at->context_return);
    perl->statement = member(walk, at->context_statement);

    /* Until a body's first statement has begun, the time and the line are still its caller's. */
    bool has_begun = !perl->is_innermost || statement != perl->statement ||
                     (body == SCRIPT_FUNCTION && perl->next_operation != next);
    perl->is_innermost = false;
    __u64 sub = body == SCRIPT_FUNCTION ? member(walk, at->context_sub) : 0;
    if (has_begun && !add_step(walk, (ScriptStep){ sub, statement, .kind = (__u32)body }))
        return 1;

    /* A body with no operation to return to ends its loop: C code has called it. */
    return !next && !add_loop(walk, 0);
}

static inline __u64 find_perl_interpreter(RuntimeWalk *walk)
{
    __s64 slot = walk->layout.perl.thread_slot;

    if (walk->thread.pid == walk->thread.tid)
        return read_word(walk, walk->layout.anchor);
    return slot ? read_word(walk, walk->thread.thread_pointer + (__u64)slot) : 0;
}

static inline void walk_perl(RuntimeWalk *walk)
{
    const PerlOffsets *at = &walk->layout.perl.offsets;
    __u64 interpreter = find_perl_interpreter(walk);
    PerlWalk *perl = &walk->perl;
    RuntimeWalk *context = walk;

    __u64 stack = interpreter ? read_word(walk, interpreter + at->stack) : 0;
    if (!stack)
        return;

    __u64 operation = read_word(walk, interpreter + at->operation);
    *perl = (PerlWalk){ .is_innermost = true };
    perl->statement = read_word(walk, interpreter + at->statement);
    perl->next_operation = operation ? read_word(walk, operation + at->op_next) : 0;
    enter_perl_stack(walk, stack);
    repeat(PERL_STEPS_MAX, visit_perl_context, &context);
    walk->output.head.is_cut |= !perl->has_ended;

    /* The main program runs only in the main thread, after it has been compiled. */
    if (perl->has_ended && walk->thread.pid == walk->thread.tid &&
        read_half_word(walk, interpreter + at->phase) == at->phase_run)
        add_step(walk, (ScriptStep){ .position = perl->statement, .kind = SCRIPT_MAIN_PROGRAM });
    repeat(keep_known_steps(walk), output_perl_step, &context);
}
