/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The executable mappings of a process. A reference is a snapshot: no later change shows in it. */
#pragma once

#include "common/unwind/mapped-file.h"

typedef struct Mapping {
    uint64_t start, end, offset;
    MappedFile *file;
} Mapping;

/* NULL is a valid address space, without mappings. */
typedef struct AddressSpace AddressSpace;

AddressSpace *space_ref(AddressSpace *space);
void space_unref(AddressSpace *space);

/* Adds MAPPING, which replaces whatever was mapped in its range. */
void space_map(AddressSpace **space, const Mapping *mapping);

/* Returns the end of the highest mapping, or zero. */
uint64_t space_end(const AddressSpace *space);

const Mapping *space_find(const AddressSpace *space, uint64_t address);
