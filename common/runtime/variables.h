/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the variables of a runtime in its binary. */
#pragma once

#include "common/elf/binary.h"

/* Copies the first SIZE bytes of the variable NAME from the file. Returns whether it could. */
bool variable_read(const Binary *binary, const char *name, void *ret, size_t size);

/* Returns the distance from the thread pointer to the thread-local variable at OFFSET in BINARY's
 * block. Returns zero for a library, whose block the dynamic linker places. */
int64_t variable_thread_slot(const Binary *binary, uint64_t offset);
