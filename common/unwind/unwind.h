/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Unwinds a thread's user stack, from a sample's registers and its copy of the stack. */
#pragma once

#include "common/runtime/state.h"
#include "common/unwind/arch.h"
#include "common/unwind/user-stack.h"

/* A thread at the instant of a sample. */
typedef struct SampledThread {
    const Architecture *architecture;
    const AddressSpace *space;
    const Registers *registers;
    const StackCopy *copy;
    const GoState *go; /* NULL unless the thread is known to run a goroutine */
    bool is_in_kernel; /* false if that is not known */
} SampledThread;

void unwind_stack(const SampledThread *thread, UserStack *ret);

/* Like unwind_stack(), but writes only to RET, so several threads can call it at once. Returns
 * false if the stack needs a rule that is not cached yet. */
bool unwind_stack_from_cache(const SampledThread *thread, UserStack *ret);

/* Builds the stack from a call chain: the ADDRESSES that the kernel found by following frame
 * pointers. */
void unwind_chain(const Architecture *architecture, const AddressSpace *space,
                  const uint64_t *addresses, size_t n, bool is_main_thread, UserStack *ret);
