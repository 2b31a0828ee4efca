/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A perf.data has no names, and perf takes them from the files that it maps. So the names of JIT
 * and script functions go into an ELF file of their own, which has symbols but no code. */
#pragma once

#include <stdio.h>

#include "common/base/intern.h"

#define NAMES_FILE_SUFFIX ".names.so"

/* Returns the file offset, and the address, of the function whose name has this ID. */
static inline uint64_t names_file_offset(uint32_t id)
{
    return 4 * KIB + UINT64_C(16) * id;
}

void names_file_write(const Interner *names, uint16_t machine, FILE *stream);
