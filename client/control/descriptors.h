/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Closes profctl's copies of the descriptors that it inherited, which belong to the profiled
 * command. When the command closes one, the other end of a pipe must notice, and a lock must be
 * released. */
#pragma once

#include <stddef.h>

/* Releases all inherited descriptors except standard error and those that one of the PATHS refers
 * to, as /dev/fd/3 does. Standard input and output become /dev/null. A path may be NULL. */
void descriptors_release(const char *const *paths, size_t n_paths);
