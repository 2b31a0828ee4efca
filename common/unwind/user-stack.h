/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The result of unwinding. */
#pragma once

#include "common/base/bounds.h"
#include "common/unwind/address-space.h"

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
