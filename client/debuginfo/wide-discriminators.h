/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* libdw keeps 24 bits of a discriminator, and rejects a unit's whole line table if one has more.
 * clang's flow-sensitive discriminators and pseudo probes have up to 32, and GCC 16's up to 26. So
 * libdw gets a copy of the line tables, in which each wide discriminator is replaced by a number.
 */
#pragma once

#include <elfutils/libdw.h>

#include "common/base/vector.h"

/* A zeroed WideDiscriminators has replaced nothing. */
typedef struct WideDiscriminators {
    uint8_t *copy;
    IdVector originals; /* by their numbers */
} WideDiscriminators;

/* Call this before libdw reads a line table of ELF. WIDE must outlive all such reads. */
void wide_discriminators_replace(WideDiscriminators *wide, Elf *elf);
void wide_discriminators_done(WideDiscriminators *wide);

/* Returns the discriminator that the file has for ROW. */
uint32_t wide_discriminators_get(const WideDiscriminators *wide, Dwarf_Line *row);
