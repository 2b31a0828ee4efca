/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "client/debuginfo/search.h"
#include "common/base/error.h"

/* Opens the executable or shared library that a compiler's profile is for, and adds it to SEARCH.
 * Fails with an explanation if the file is neither. It also turns off SEARCH's downloads: no
 * debuginfod server has a program that is being built, and one that does not answer would stall the
 * build. */
int program_open(DebugSearch *search, const char *path, DebugFiles **ret, Error *error);
