/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes up the run-time addresses that a perf.data needs, and a recording lacks.
 *
 * A binary has one address in all processes, as llvm-profgen drops the samples of any other copy.
 * The kernel's sampled functions follow each other, module by module, at a place where no real
 * kernel has code. JIT and script functions, which are in no binary, get one that has only their
 * names (names-file.h). */
#pragma once

#include "client/analysis/profile.h"

typedef struct Region {
    uint64_t start, length, offset;
} Region;

typedef struct PlacedObject {
    VECTOR(Region) regions; /* exactly one for kernel code; none if the object has no address */
    /* Private. */
    VECTOR(ProgramHeaderRow) code;
    bool is_seen, is_fixed;
    uint64_t extent;
} PlacedObject;

/* A zeroed Layout is empty. */
typedef struct Layout {
    VECTOR(PlacedObject) objects; /* in the order of the profile's object numbers */
    Interner names;               /* of JIT and script functions; see names_file_offset() */
    Region names_region;

    /* Private. */
    Interner functions;       /* the kernel's functions, scoped by object and size */
    VECTOR(uint64_t) offsets; /* each function's offset in its module */
} Layout;

/* Reads PROFILE to its end, and assigns the addresses. profile_result() reports any failure. */
void layout_make(Layout *layout, Profile *profile);
void layout_done(Layout *layout);

/* Returns the address of a frame in the profile's current segment, or zero if it has none. */
uint64_t layout_address(Layout *layout, const Profile *profile, uint32_t frame);

/* Prints the kernel's functions at their made-up addresses, in the format of /proc/kallsyms. */
void layout_print_kallsyms(const Layout *layout, const Profile *profile, FILE *stream);

#define LAYOUT_KERNEL_START UINT64_C(0xffffe00000000000)
#define LAYOUT_KERNEL_ANCHOR "_text"

static inline bool is_kernel_proper(const ProfileObject *object)
{
    return object_is_kernel(object) && streq(object->path, "[kernel]");
}

static inline bool is_in_names_file(const ProfileObject *object)
{
    return object->kind == FRAME_JIT || object->kind == FRAME_LABEL ||
           frame_traits(object->kind)->is_script;
}
