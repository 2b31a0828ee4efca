/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Masks what looks like a password, a token or a key in a command line or a label, so that a
 * recording can be shared. docs/security.md lists the forms. Masking twice changes nothing more. */
#pragma once

#include "common/base/vector.h"

/* WORDS is a command line of SIZE bytes, each word ended by NUL. Appends the same number of words
 * to OUT, with their credentials masked. */
void mask_command_line(const char *words, size_t size, Buffer *out);

/* Returns a masked copy of a single word that is not part of a command line. */
char *mask_credentials(const char *word);

/* Returns a masked copy of the value of the label NAME=VALUE. */
char *mask_label(const char *name, const char *value);
