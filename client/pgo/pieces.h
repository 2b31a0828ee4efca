/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Cuts the code of a unit into pieces, each with one source position and one count.
 *
 * A piece is a run of instructions, or a statement marker. GCC puts a marker into the line table
 * where a statement begins. Instructions are hoisted, sunk and merged, but a marker stays in its
 * statement's block, and is duplicated with it. */
#pragma once

#include "client/pgo/code-map.h"
#include "client/pgo/functions.h"

typedef struct Piece {
    uint32_t scope, line, column;
    Discriminator discriminator;
    uint32_t block;
    uint64_t address, size; /* the size of a marker is zero */
    uint64_t count;
    const char *path;    /* of its line's file; may be NULL */
    BranchKind branch;   /* of its first instruction */
    uint64_t loop_start; /* where that jumps back to, or zero */
    bool is_marker;
    bool is_doubtful; /* a marker that may be in the block before */
} Piece;

typedef VECTOR(Piece) Pieces;

typedef struct UnitCode {
    DebugFiles *files;
    const CodeMap *map;
    Unit *unit;
    Producer producer;
    UnitFunctions functions;
    bool *has_run; /* for each scope: whether any code of its root did */
} UnitCode;

/* Appends the pieces of the functions that ran: the instructions by address, then the markers. */
void pieces_collect(const UnitCode *code, Pieces *pieces);
