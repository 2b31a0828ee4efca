/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the files that one process of a build writes and a later one reads, as far as their command
 * lines tell. */
#pragma once

#include "common/recording/recording.h"

typedef void FileUseVisitor(uint32_t reader, uint32_t writer, void *userdata);

/* The visitor gets the numbers that NUMBER_OF_ROW has for the two processes' rows. RECORDING needs
 * DETAIL_ARGUMENTS. */
void file_uses_find(const Recording *recording, const uint32_t *number_of_row,
                    FileUseVisitor *visit, void *userdata);
