/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Execution counts by source line, in the form that both GCC and LLVM use. Lines are offsets from
 * the line of the function's declaration. An instance holds the counts of one function, or of one
 * inlined call: each such call has its own copy of the callee. */
#pragma once

#include "common/base/intern.h"

/* A line's offset in the high 16 bits, and its discriminator in the low 16. */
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

/* Lines, calls and inlined instances are sorted, so that equal counts give identical files. */
struct Instance {
    const char *name; /* the linkage name */
    Location call_site;
    uint64_t head;  /* how often it was entered; only for a function that was not inlined */
    uint64_t total; /* the sum over its lines and all that is inlined in it */
    VECTOR(LineCount) lines;
    InstanceVector inlined;

    /* Private. */
    uint32_t id;
    Map counts; /* by location: the count plus 1 */
    VECTOR(CallCount) calls;
};

/* A zeroed SourceProfile is empty. */
typedef struct SourceProfile {
    InstanceVector functions;

    /* Private. */
    Interner names; /* numbered as `all`, and scoped by caller and call site */
    Interner targets;
    InstanceVector all;
} SourceProfile;

/* Finds or adds the instance of NAME that is inlined in CALLER at CALL_SITE. CALLER is NULL for a
 * function that was not inlined. */
Instance *source_profile_instance(SourceProfile *profile, Instance *caller, Location call_site,
                                  const char *name);
void instance_raise_count(Instance *instance, Location location, uint64_t count);
void instance_add_count(Instance *instance, Location location, uint64_t count);
void instance_add_call(SourceProfile *profile, Instance *instance, CallCount call);

/* Fills in and sorts the public members. Call it once, after all counts have been added. Returns
 * the sum of all counts. */
uint64_t source_profile_finish(SourceProfile *profile);
void source_profile_done(SourceProfile *profile);
