/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where a binary's functions start and end, by the entries of its .eh_frame. Stripping leaves
 * those in place. */
#pragma once

#include <gelf.h>

#include "common/base/vector.h"

typedef struct AddressRange {
    uint64_t start, size;
} AddressRange;

/* Sorted by start. */
typedef VECTOR(AddressRange) FunctionBounds;

/* Reads the bounds from the file. Returns their size in bytes. */
uint64_t function_bounds_load(FunctionBounds *bounds, Elf *elf);

/* Returns the function that contains ADDRESS, or NULL. */
const AddressRange *function_bounds_find(const FunctionBounds *bounds, uint64_t address);
