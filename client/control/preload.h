/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Has the commands of `record --heap` load the library that samples their allocations. */
#pragma once

#include "common/base/error.h"

/* Returns the value for LD_PRELOAD, which keeps the user's own entries. The caller frees it. */
int preload_find(char **ret, Error *error);
