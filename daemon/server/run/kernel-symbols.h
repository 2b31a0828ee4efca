/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel's symbol table, read once and shared with the samplers in a sealed file. */
#pragma once

#include "common/base/macro.h"

typedef struct SymbolCache {
    int fd; /* negative while the kernel hides its addresses */
    uint64_t fingerprint;
} SymbolCache;

/* Reads the table again if the modules or kptr_restrict have changed. Returns whether they have. */
bool symbol_cache_refresh(SymbolCache *cache);
