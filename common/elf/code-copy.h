/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A copy of the instructions that a binary's unwind tables do not cover. The unwinder works out
 * such code's frames from them, long after the file has been closed. Of a small section, all is
 * copied. */
#pragma once

#include "common/base/cursor.h"
#include "common/elf/function-bounds.h"

typedef struct CodePiece {
    uint64_t start, size;
    const uint8_t *bytes; /* the Elf owns them */
} CodePiece;

/* Sorted by start. */
typedef VECTOR(CodePiece) CodeCopy;

/* Copies the code that is neither in one of the FUNCTIONS nor in COVERED. Returns its size. */
uint64_t code_copy_load(CodeCopy *copy, Elf *elf, const FunctionBounds *functions,
                        AddressRange covered);

/* Returns the code from ADDRESS on, which is empty if that was not copied. */
Cursor code_copy_at(const CodeCopy *copy, uint64_t address);
