/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The heading lines of a report on a profile that has been read. The caller frees each string, and
 * must escape it before printing. */
#pragma once

#include "client/analysis/profile.h"

/* Returns a title such as "Recording 7: make -j8". */
char *heading_title(const Profile *profile);

/* The totals of the whole recordings, before any filter. */
char *heading_totals(const Profile *profile);

/* For a traced event, returns a line with the weight of the samples that passed the filter.
 * Otherwise returns NULL. */
char *heading_weight(const Profile *profile);

/* Returns a line that says how many samples passed the filter, or NULL if all did. */
char *heading_selected(const Profile *profile);

/* If source lines were wanted from binaries that have no debug info, adds a note to the profile's
 * diagnostics that names the most used of them. */
void diagnose_missing_lines(const Profile *profile);

/* Adds the warnings that go with any export of the profile's samples. */
void diagnose_export(const Profile *profile);
