/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Parses the frames of a script that were read at a sample (common/runtime/state.h), and places
 * them among the sample's native frames. */
#pragma once

#include "common/base/cursor.h"
#include "common/unwind/unwind.h"

typedef struct PlacedFrame {
    ScriptFrame frame;
    uint64_t stack_address; /* as in the ScriptLoop of the frame */
    uint32_t loop;          /* counts the calls of the interpreter's loop, from the innermost */
    /* The index of the native frame that runs it, or their number if that is missing. */
    uint32_t host;
} PlacedFrame;

/* The innermost frame comes first. */
typedef struct ScriptStack {
    RuntimeKind kind;
    Cursor state;
    PlacedFrame frames[SCRIPT_FRAMES_MAX];
    size_t n;
    bool is_cut;
    Cursor directory; /* the state from its first SCRIPT_DIRECTORY on; empty if it has none */
} ScriptStack;

/* STATE starts with a RuntimeState, and must outlive *RET. Frames that lack a name are left out. */
void script_stack_parse(RuntimeKind kind, Cursor state, ScriptStack *ret);

/* Sets each frame's `host`. INTERPRETER is the file that has the interpreter's loop. */
void script_stack_place(ScriptStack *script, const UserStack *native,
                        const MappedFile *interpreter);

/* Whether FRAME is a call of the loop of INTERPRETER. */
bool frame_is_interpreter_loop(const UserFrame *frame, const MappedFile *interpreter);

/* These return UTF-8, except for a path that is none. The caller frees the result. */
char *script_frame_name(const ScriptStack *script, const ScriptFrame *frame);
/* A relative path starts at DIRECTORY, unless that is NULL. */
char *script_frame_file(const ScriptStack *script, const ScriptFrame *frame, const char *directory);

/* Returns the working directory with a final slash, or NULL. The caller frees it. */
char *script_stack_directory(const ScriptStack *script);
