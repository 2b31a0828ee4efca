/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "common/base/alloc.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The input up to its first NUL, as a string to free. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    return MUST(strndup((const char *)data, size));
}
