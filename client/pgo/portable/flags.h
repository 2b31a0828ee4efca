/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The compiler flags for training, and for a build with a portable profile. */
#pragma once

#include "client/pgo/portable/convert.h"

#define FLAG_NO_INTERPOSITION "-fno-semantic-interposition"

void flags_for_training(const Compiler *compiler, Texts *flags);

/* Converts the fitted profile into a file in DIRECTORY, and appends the FLAGS that use it. The
 * file's name is a hash of its content, so that a compiler cache sees each change. A NULL DIRECTORY
 * stands for the user's cache, or without a home for .profd-pgo. */
int flags_for_profile(const Fit *fit, const Compiler *compiler, const char *directory, Texts *flags,
                      Diagnostics *diagnostics, Error *error);

/* Joins FLAGS into one line for a shell or a Makefile. Fails if those would split or expand a
 * path. */
int flags_join(const Texts *flags, char **ret, Error *error);

/* Returns a library that GCC would optimize better with FLAG_NO_INTERPOSITION. Returns NULL if
 * there is none, if the compiler is another, or if $CFLAGS or $CXXFLAGS has that flag. */
const PortableBinary *flags_find_interposable(const Portable *profile, bool is_gcc);

/* Adds the advice for such a LIBRARY, with its reason and its price. */
void flags_advise(const PortableBinary *library, Diagnostics *diagnostics);
