/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The input, the working memory and the output of a walk through a runtime's state; see walk.h. */
#pragma once

#include "common/runtime/layout.h"
#include "common/runtime/state.h"

#define WALK_OUTPUT_WORDS (RUNTIME_STATE_BYTES_MAX / 8)
#define WALK_OBJECT_WORDS 32
#define WALK_TEXTS 64
#define WALK_LINES 256
#define WALK_THREADS 64
#define WALK_LINE_WINDOW_WORDS 64

/* The thread that a walk is of. */
typedef struct WalkedThread {
    __u32 pid, tid;
    __u64 thread_pointer; /* on aarch64 it is zero until the thread's first context switch */
    __u64 sp;
    __u64 go_register; /* the one in which Go code keeps its goroutine */
    __u64 arguments;   /* the top of the main thread's stack; zero if it is not known */
} WalkedThread;

typedef struct KnownText {
    __u64 address, index;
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
    ScriptFrame frame;
    __u64 n_frames;
    KnownText texts[WALK_TEXTS];
    union {
        PythonWalk python;
        PerlWalk perl;
        GoState go;
    };

    /* These outlast a walk. */
    KnownLine lines[WALK_LINES];
    __u64 python_threads[WALK_THREADS]; /* the state that a thread last had, by a hash of its id */
} RuntimeWalk;
