/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Libraries that are loaded on first use. Linked in, they would take more time and memory than all
 * else in a `profctl record`. */
#pragma once

#include <dlfcn.h>

#include "common/base/alloc.h"

/* HANDLE is from dlopen(), and the library's header declares NAME. */
#define LIBRARY_CALL(handle, name, ...)                                                            \
    ((__typeof__(name) *)MUST(dlsym(handle, #name)))(__VA_ARGS__)
