/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Describes a profile that has been read. The caller frees each text, and must escape it. */
#pragma once

#include "client/analysis/profile.h"

/* As "Recording 7: make -j8". */
char *heading_title(const Profile *profile);

/* The totals of the whole recordings, before any filter. */
char *heading_totals(const Profile *profile);

/* How many samples passed the filter. NULL if all did. */
char *heading_selected(const Profile *profile);

/* If source lines were wanted from binaries that have no debug info, adds a note to the profile's
 * diagnostics that names the most used of them. */
void diagnose_missing_lines(const Profile *profile);
