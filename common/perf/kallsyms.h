/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel's functions by address, packed so that profd can build the table once and share it.
 * It holds real addresses: only profd and samplers may see it. */
#pragma once

#include "common/base/vector.h"

typedef struct KernelSymbol {
    uint64_t address;
    uint32_t size;
    uint32_t name, module; /* offsets in `strings`; the kernel's own module is "" */
    union {
        uint32_t order; /* its position in /proc/kallsyms; used only while packing */
        uint32_t rank;  /* from 1, among its module's functions of the same name; zero if unique */
    };
} KernelSymbol;

/* A zeroed table is empty. */
typedef struct KernelSymbols {
    const KernelSymbol *items;
    size_t n;
    const char *strings;
} KernelSymbols;

/* Packs TEXT, the content of /proc/kallsyms, into OUT, and modifies TEXT. Returns -EPERM if the
 * kernel hides the addresses. */
int kallsyms_pack(char *text, Buffer *out);
int kallsyms_view(const void *packed, size_t size, KernelSymbols *ret);

const KernelSymbol *kallsyms_find(const KernelSymbols *symbols, uint64_t address);
