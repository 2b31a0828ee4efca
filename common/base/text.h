/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes text safe to show. Names, paths and arguments are arbitrary bytes until they have passed
 * through one of these functions. */
#pragma once

#include "common/base/macro.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define TEXT_ESCAPED_SIZE(length) (4 * (length) + 1)

/* For terminals and logs: writes control characters, direction overrides and invalid UTF-8 as
 * \xNN. */
void text_escape_into(char *out, const char *text);
char *text_escape(const char *text);

/* For JSON: replaces invalid UTF-8 with U+FFFD. */
char *text_to_utf8(const char *text);

bool text_is_utf8(const char *text, size_t length);
