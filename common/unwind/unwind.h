/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "common/base/bounds.h"
#include "common/unwind/address-space.h"
#include "common/unwind/arch.h"

typedef struct UserFrame {
    MappedFile *file; /* NULL: the address is in no mapping */
    uint64_t offset;  /* in the file; for a caller, the last byte of its call instruction */
    uint64_t address; /* of the same byte */
} UserFrame;

/* The leaf comes first. */
typedef struct UserStack {
    UserFrame frames[LIMIT_FRAMES];
    size_t n;
    bool complete;
} UserStack;

void unwind_stack(const Architecture *architecture, const AddressSpace *space,
                  const Registers *registers, const StackCopy *copy, UserStack *ret);

/* Writes only to RET, so several threads can call it at once. Returns false if the stack needs a
 * rule that no earlier one did. */
bool unwind_stack_from_cache(const Architecture *architecture, const AddressSpace *space,
                             const Registers *registers, const StackCopy *copy, UserStack *ret);

/* Takes the addresses that the kernel found by following frame pointers. */
void unwind_chain(const Architecture *architecture, const AddressSpace *space,
                  const uint64_t *addresses, size_t n, bool is_main_thread, UserStack *ret);
