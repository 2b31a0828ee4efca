/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The descriptors that profctl inherited are the command's. When the command closes one, the other
 * end of a pipe must notice, and a lock must be released. */
#pragma once

#include <stddef.h>

/* Lets go of all but standard error, and those through which one of the PATHS leads, as /dev/fd/3
 * does. A path may be NULL. */
void descriptors_release(const char *const *paths, size_t n_paths);
