/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Shortens demangled C++ and Rust names for display. */
#pragma once

#include <stddef.h>

/* Folds template arguments and parameters, as in "std::vector<…>::insert(…)". Any other kind of
 * name stays as it is. The caller frees the result. */
char *name_shorten(const char *name);

/* If TEXT starts with an operator's name or "(anonymous namespace)", returns the length of that,
 * whose brackets enclose no arguments. Otherwise returns zero. */
size_t name_keyword_length(const char *text);
