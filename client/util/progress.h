/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A line of progress that the next one replaces. It is shown only if standard error is a
 * terminal. */
#pragma once

#include "common/base/macro.h"

/* The text is not escaped. */
void progress_show(const char *format, ...) _printf_(1, 2);
void progress_clear(void);
