/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Unwinds a thread's user stack, from a sample's registers and its copy of the stack. */
#pragma once

#include "common/base/bounds.h"
#include "common/runtime/state.h"
#include "common/unwind/address-space.h"
#include "common/unwind/arch.h"

typedef struct UserFrame {
    MappedFile *file; /* NULL: the address is in no mapping */
    uint64_t offset;  /* in the file; for a caller, the last byte of its call instruction */
    uint64_t address; /* the run-time address of the same byte */
    uint64_t sp;      /* the frame's lowest address; zero if it is not known */
} UserFrame;

/* An unwound user stack. The leaf frame comes first. */
typedef struct UserStack {
    UserFrame frames[LIMIT_FRAMES];
    size_t n;
    bool complete;
    bool is_guessed;   /* a caller was found by a guess, so frames may be missing or stale */
    bool exceeds_copy; /* it is not complete because its copy ends too early */
} UserStack;

/* A thread at the instant of a sample. */
typedef struct SampledThread {
    const Architecture *architecture;
    const AddressSpace *space;
    const Registers *registers;
    const StackCopy *copy;
    const GoState *go; /* NULL unless the thread is known to run a goroutine */
} SampledThread;

void unwind_stack(const SampledThread *thread, UserStack *ret);

/* Like unwind_stack(), but writes only to RET, so several threads can call it at once. Returns
 * false if the stack needs a rule that is not cached yet. */
bool unwind_stack_from_cache(const SampledThread *thread, UserStack *ret);

/* Builds the stack from a call chain: the ADDRESSES that the kernel found by following frame
 * pointers. */
void unwind_chain(const Architecture *architecture, const AddressSpace *space,
                  const uint64_t *addresses, size_t n, bool is_main_thread, UserStack *ret);
