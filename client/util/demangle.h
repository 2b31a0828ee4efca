/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Demangles with libiberty, whose header distributions keep in different places. */
#pragma once

#include "common/base/macro.h"

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* Fedora */
#endif

/* libiberty's C++ demangler needs stack in proportion to a name, and by default refuses one of over
 * 1,024 bytes. This many take some 2 MB. */
#define MANGLED_BYTES_MAX (16 * KIB)

/* Returns NULL if NAME is not mangled. OPTIONS are DMGL_* flags. The caller frees the result. */
static inline char *demangle(const char *name, int options)
{
    if (startswith(name, "_Z") && strlen(name) <= MANGLED_BYTES_MAX)
        options |= DMGL_NO_RECURSE_LIMIT;
    return cplus_demangle(name, DMGL_AUTO | options);
}
