/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Calls into libraries that are loaded with dlopen() on first use. If they were linked in, loading
 * them would take more time and memory than all the rest of a `profctl record`. */
#pragma once

#include <dlfcn.h>

#include "common/base/alloc.h"

/* HANDLE is from dlopen(), and the library's header declares NAME. */
#define LIBRARY_CALL(handle, name, ...)                                                            \
    ((__typeof__(name) *)MUST(dlsym(handle, #name)))(__VA_ARGS__)
