/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The lines of a C or C++ source file that have code, each with a hash of that code. Comments,
 * spaces and line ends do not count. The hash is a part of the portable profile's format. */
#pragma once

#include "common/base/vector.h"

#define CODE_HASH_DIGITS 6
#define SOURCE_BYTES_MAX (256 * MIB)

typedef struct CodeLine {
    uint32_t number, hash;
} CodeLine;

typedef VECTOR(CodeLine) CodeLines; /* ascending */

/* A zeroed SourceCode is empty. */
typedef struct SourceCode {
    CodeLines lines;

    /* Private. */
    Buffer texts;
    IdVector text_offsets;
} SourceCode;

void source_code_parse(SourceCode *code, const char *text, size_t size);
/* Returns -EFBIG for a file over SOURCE_BYTES_MAX. */
int source_code_read(SourceCode *code, const char *path);
void source_code_done(SourceCode *code);

/* Whether the line at this INDEX of `lines` has the function with this linkage NAME before a
 * parenthesis or the line's end. */
bool source_code_declares(const SourceCode *code, size_t index, const char *name);

/* Also true for a line that may declare a function without naming it, as with a macro, an operator
 * or a lambda. */
bool source_code_may_declare(const SourceCode *code, size_t index, const char *name);
