/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the variables of a runtime in its binary. */
#pragma once

#include "common/elf/binary.h"

/* Copies the first SIZE bytes of the variable NAME as the file has them. Returns false if it
 * cannot.
 */
bool variable_read(const Binary *binary, const char *name, void *ret, size_t size);

/* Returns the distance from the thread pointer to the thread-local variable at OFFSET in BINARY's
 * block. Returns zero for a library, whose block the dynamic linker places. */
int64_t variable_thread_slot(const Binary *binary, uint64_t offset);

/* Returns the program header of this TYPE, or NULL. */
const GElf_Phdr *find_program_header(const Binary *binary, uint32_t type);

static inline bool binary_is_program(const Binary *binary)
{
    return binary->header.e_type == ET_EXEC || find_program_header(binary, PT_INTERP);
}
