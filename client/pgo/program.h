/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "client/debuginfo/search.h"
#include "common/base/error.h"

/* Adds the executable or shared library that a compiler's profile is wanted for to SEARCH, or says
 * why the file is neither. It also stops SEARCH from downloading: no server has the debug info of a
 * program that is being built, and one that does not answer would stall the build. */
int program_open(DebugSearch *search, const char *path, DebugFiles **ret, Error *error);
