/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The input, the working memory and the output of a walk through a runtime's state; see walk.h. */
#pragma once

#include "common/runtime/layout.h"
#include "common/runtime/state.h"

#define WALK_OUTPUT_WORDS (RUNTIME_STATE_BYTES_MAX / 8)
#define WALK_OBJECT_WORDS 32
#define WALK_TEXTS 64
#define WALK_LINES 1024
#define WALK_THREADS 64
#define WALK_LINE_WINDOW_WORDS 64
#define WALK_STACK_WINDOW_WORDS 128
#define WALK_STACKED_OBJECT_WORDS 16
#define WALK_STEPS (2 * SCRIPT_FRAMES_MAX)

/* The thread that a walk is of. */
typedef struct WalkedThread {
    __u32 pid, tid;
    __u64 thread_pointer; /* on aarch64 it is zero until the thread's first context switch */
    __u64 sp;
    __u64 go_register; /* the one in which Go code keeps its goroutine */
    __u64 arguments;   /* the top of the main thread's stack; zero if it is not known */
    __u64 exec_id;     /* changes with each exec */
    __u64 time;
} WalkedThread;

/* A step of this kind is a call of the interpreter's loop. Each other kind is a ScriptBody. */
#define STEP_LOOP 0xff

/* What the interpreter's stack itself says of a frame. */
typedef struct ScriptStep {
    __u64 function; /* the address of a code object or a sub */
    __u64 position; /* an instruction, a statement, or a loop's stack address */
    __u32 kind;
    __u32 copy; /* of the instructions, in a Python without the GIL */
} ScriptStep;

/* A step that is in the output. */
typedef struct KnownStep {
    __u32 hash;
    __u32 n_words; /* of the output, up to the step's end */
} KnownStep;

typedef struct KnownText {
    __u64 address;
    __u32 index;
} KnownText;

/* What an earlier walk has found in a process, under a hash of all that it depends on. */
typedef struct KnownLine {
    __u64 key;
    __u32 pid, line;
} KnownLine;

typedef struct PythonWalk {
    __u64 interpreter, thread, frame, c_frame;
    __u32 n_threads;
    __u32 line_steps; /* that this walk has taken in line tables */

    /* The search of one line table for the instruction at `target`. */
    __u64 table, table_size, position, window_start;
    __u64 target, reached;
    __u32 line, is_found;
    __u64 window[WALK_LINE_WINDOW_WORDS + 2];
} PythonWalk;

typedef struct PerlWalk {
    __u64 stack, contexts, statement, next_operation;
    __s64 index;
    __u32 has_ended, is_innermost;
} PerlWalk;

/* Zero it before its first use, and set `layout` and `thread` before each. */
typedef struct RuntimeWalk {
    RuntimeLayout layout;
    WalkedThread thread;
    int memory_fd; /* for reader.c */

    __u32 n_words;   /* of the output; zero if there is no state to report */
    __u64 signature; /* a hash of the script's frames */
    __u64 stack_top; /* of the stack that the thread is on, if the runtime knows it */
    union {
        RuntimeState head;
        /* The room past the output's limit takes one more text, before its size is known. */
        __u64 words[WALK_OUTPUT_WORDS + 1 + SCRIPT_TEXT_BYTES_MAX / 8];
    } output;

    /* Private. */
    __u64 word, object[WALK_OBJECT_WORDS], object_size;
    __u64 stack_window[WALK_STACK_WINDOW_WORDS + WALK_STACKED_OBJECT_WORDS];
    __u64 stack_window_start, stack_window_end;
    ScriptFrame frame;
    ScriptStep steps[WALK_STEPS]; /* from the innermost outwards */
    __u32 n_steps, n_frames, is_full;
    KnownStep known_steps[WALK_STEPS]; /* from the outermost inwards */
    KnownText texts[WALK_TEXTS];
    union {
        PythonWalk python;
        PerlWalk perl;
        GoState go;
    };

    /* These outlast a walk. The first two say how much of the last output a walk can keep. */
    __u32 n_known_steps;
    WalkedThread first_thread; /* of the walk that began the output */
    __u32 has_directory;       /* a walk since then has output the working directory */
    KnownLine lines[WALK_LINES];
    __u64 python_threads[WALK_THREADS]; /* the state that a thread last had, by a hash of its id */
} RuntimeWalk;
