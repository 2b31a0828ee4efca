/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Recognizes the binary of a language's runtime, and works out its layout (layout.h). */
#pragma once

#include "common/elf/binary.h"
#include "common/runtime/layout.h"

typedef struct Runtime {
    RuntimeKind kind;
    /* Its kind is RUNTIME_NONE for a version that is not known. Its anchor is a virtual address. */
    RuntimeLayout layout;
    /* The virtual addresses of the interpreter's loop, or of all Go code. */
    AddressRange code;
    AddressRange cold_code; /* the part of the loop that the compiler has moved away, if any */
} Runtime;

/* Returns NULL unless BINARY, whose file must still be open, is a runtime. The caller frees it. */
Runtime *runtime_detect(const Binary *binary);

/* Gives the layout for a process that maps LENGTH bytes of BINARY from OFFSET on at START. Returns
 * false if those are not the bytes with the runtime's code. */
bool runtime_place(const Runtime *runtime, const Binary *binary, uint64_t start, uint64_t length,
                   uint64_t offset, RuntimeLayout *ret);

/* Private: each fills in the zeroed *RET, and returns whether BINARY is its runtime. */
bool python_detect(const Binary *binary, Runtime *ret);
bool perl_detect(const Binary *binary, Runtime *ret);
bool go_detect(const Binary *binary, Runtime *ret);
