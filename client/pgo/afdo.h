/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads and writes the file for GCC's -fauto-profile. docs/counts.md has the layout. */
#pragma once

#include <stdio.h>

#include "client/pgo/source-profile.h"
#include "common/base/error.h"

/* VERSION is 2 or 3. */
void afdo_write(const SourceProfile *profile, uint32_t version, FILE *stream);

/* Adds the file's counts to PROFILE, which is not yet finished. Returns the file's version. */
int afdo_read(SourceProfile *profile, const void *data, size_t size, Error *error);
