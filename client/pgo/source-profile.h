/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Counts by source line, as GCC and LLVM both want them. A function's lines are offsets from its
 * declaration, and each inlined call has its own copy of the callee. */
#pragma once

#include "common/base/intern.h"

/* A line's offset in the high half, and its discriminator in the low one. */
typedef uint32_t Location;

typedef struct CallCount {
    Location location;
    const char *target;
    uint64_t count;
} CallCount;

typedef struct LineCount {
    Location location;
    uint64_t count;         /* zero: branch stacks show that it did not run */
    const CallCount *calls; /* the most frequent first */
    size_t n_calls;
} LineCount;

typedef struct Instance Instance;
typedef VECTOR(Instance *) InstanceVector;

/* All is sorted, so that equal counts give equal files. */
struct Instance {
    const char *name; /* the linker's */
    Location call_site;
    uint64_t head;  /* how often it was entered; only of a function that was not inlined */
    uint64_t total; /* of its lines and all that is inlined in it */
    VECTOR(LineCount) lines;
    InstanceVector inlined;

    /* Private. */
    uint32_t id;
    Map counts; /* by location; each is one more than the count */
    VECTOR(CallCount) calls;
};

/* A zeroed one is empty. */
typedef struct SourceProfile {
    InstanceVector functions;

    /* Private. */
    Interner names; /* numbered as `all`, and scoped by caller and call site */
    Interner targets;
    InstanceVector all;
} SourceProfile;

/* Finds or adds one. CALLER is NULL for a function that was not inlined. */
Instance *source_profile_instance(SourceProfile *profile, Instance *caller, Location call_site,
                                  const char *name);
void instance_raise_count(Instance *instance, Location location, uint64_t count);
void instance_add_count(Instance *instance, Location location, uint64_t count);
void instance_add_call(SourceProfile *profile, Instance *instance, CallCount call);

/* Fills in the public members, once. Returns the sum of all counts. */
uint64_t source_profile_finish(SourceProfile *profile);
void source_profile_done(SourceProfile *profile);
