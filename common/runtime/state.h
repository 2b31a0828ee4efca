/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What is read of a runtime at the instant of a sample: a RuntimeState, and then what its kind
 * adds. The BPF program includes this file too, so it uses only the kernel's types. */
#pragma once

#include "common/runtime/layout.h"

#define RUNTIME_STATE_BYTES_MAX 20480
#define SCRIPT_FRAMES_MAX 512
#define SCRIPT_TEXT_BYTES_MAX 1024

typedef struct RuntimeState {
    RuntimeLayout layout; /* the one that was followed */
    __u64 is_cut;         /* the outer frames of the script are missing */
} RuntimeState;

/* Go adds this, and then a copy of the stack that the thread is not on. Each thread has a stack of
 * its own (g0's) beside that of the goroutine that it runs. */
typedef struct GoState {
    __u64 stack_low, stack_high;          /* of the goroutine; both zero if the thread runs none */
    __u64 saved_sp, saved_pc, saved_link; /* as the goroutine last left its stack */
    __u64 system_sp;                      /* as the thread last left its own */
    __u64 copy_address;
} GoState;

/* An interpreter adds a series of items, from the outermost frame inwards. Each starts with its
 * type, and is padded to whole words. */
typedef enum ScriptItemType {
    SCRIPT_TEXT,
    SCRIPT_FRAME,
    SCRIPT_LOOP,
    SCRIPT_DIRECTORY, /* a ScriptText: one name of the working directory, the innermost first */
} ScriptItemType;

/* Is followed by `size` bytes. Frames refer to a text by the index of its first word. */
typedef struct ScriptText {
    __u16 type, size;
    __u32 width; /* the bytes of each code point; zero for bytes of a path or of UTF-8 */
} ScriptText;

/* No text has this index. */
#define SCRIPT_NO_TEXT 0

/* Only a function has a name. Perl also runs code that is in none. */
typedef enum ScriptBody {
    SCRIPT_FUNCTION,
    SCRIPT_MAIN_PROGRAM,
    SCRIPT_REQUIRED_FILE,
    SCRIPT_EVAL_STRING,
} ScriptBody;

typedef struct ScriptFrame {
    __u16 type, body;
    __u16 name, package, file, unused;
    __u32 line; /* zero if it is not known */
} ScriptFrame;

/* Says that one native call of the interpreter's loop runs the frames up to the next ScriptLoop. */
typedef struct ScriptLoop {
    __u16 type, unused[3];
    __u64 stack_address; /* in that call's native frame; zero if it is not known */
} ScriptLoop;
