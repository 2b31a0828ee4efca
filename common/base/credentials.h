/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Masks what looks like a password, a token or a key in a command line or a label, so that a
 * recording can be shared. docs/security.md lists the forms. Masking twice changes nothing more. */
#pragma once

#include "common/base/vector.h"

/* WORDS is a command line of SIZE bytes, each word ended by NUL. Appends as many words to OUT. */
void mask_command_line(const char *words, size_t size, Buffer *out);

/* For one word that stands alone. */
char *mask_credentials(const char *word);

/* Returns the value of the label NAME=VALUE. */
char *mask_label(const char *name, const char *value);
