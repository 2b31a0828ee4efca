/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The source file and the line number behind each offset of a SourceProfile. An offset alone does
 * not tell them: it has 16 bits, and #include or #line can put a line into another file than its
 * function's. */
#pragma once

#include "client/pgo/pieces.h"

/* A zeroed LineOrigins is empty. */
typedef struct LineOrigins {
    Interner paths; /* as the debug info has them */

    /* Private. */
    Map by_offset;
} LineOrigins;

typedef struct LineOrigin {
    uint32_t path; /* an id in `paths`; zero if it is not known */
    uint32_t line;
} LineOrigin;

void line_origins_done(LineOrigins *origins);

/* Adds the declarations of the unit's functions, its inlined calls, and the lines of its PIECES. */
void line_origins_add_unit(LineOrigins *origins, const UnitCode *code, const Pieces *pieces);

/* An offset that was never added is taken to be in the function's own file. */
LineOrigin line_origins_find(const LineOrigins *origins, const SourceFunction *function,
                             uint32_t offset);
