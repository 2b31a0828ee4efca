/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Execution counts by source line, in the form that both GCC and LLVM use. Lines are offsets from
 * the line of the function's declaration. An instance holds the counts of one function, or of one
 * inlined call: each such call has its own copy of the callee. */
#pragma once

#include "common/base/intern.h"

/* A line's offset in the high 16 bits, and its discriminator in the low 16. */
typedef uint32_t Location;

#define LOCATION_LINE_SHIFT 16

static inline Location location_make(uint32_t line_offset, uint32_t discriminator)
{
    return line_offset << LOCATION_LINE_SHIFT | (discriminator & UINT16_MAX);
}

static inline uint32_t location_line(Location location)
{
    return location >> LOCATION_LINE_SHIFT;
}

static inline uint32_t location_discriminator(Location location)
{
    return location & UINT16_MAX;
}

/* Static functions can share a name, so the place of the definition is part of the identity. */
typedef struct SourceFunction {
    const char *name; /* the linkage name */
    const char *file; /* without its directory; "" if it is not known */
    uint32_t line;    /* from which its lines are counted */

    /* GCC's debug info has no linkage name for a local C++ function that is always inlined. Such a
     * function has only its plain name, such as "operator()". */
    bool has_plain_name;
} SourceFunction;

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
    SourceFunction function;
    Location call_site;
    uint64_t head;           /* how often it was entered */
    uint64_t first_run;      /* microseconds since the recording began, plus 1; 0 if not known */
    uint64_t own_bytes;      /* the sum of the counts of its bytes of code, without inlined calls */
    uint64_t total;          /* the sum over its lines and all that is inlined in it */
    uint64_t bytes;          /* the same sum of `own_bytes` */
    bool has_vector_loop;    /* see vector-loops.h */
    bool has_computed_gotos; /* see computed-gotos.h */
    VECTOR(LineCount) lines;
    InstanceVector inlined;

    /* Private. */
    uint32_t id;
    Map counts; /* by location: the count plus 1 */
    VECTOR(CallCount) calls;
};

/* A zeroed SourceProfile is empty. */
typedef struct SourceProfile {
    InstanceVector functions; /* sorted by name; some may never have run */

    /* Private. */
    Interner names; /* numbered as `all`, and scoped by caller and call site, or by definition */
    Interner definitions, targets;
    InstanceVector all;
} SourceProfile;

/* Finds or adds the instance of FUNCTION that is inlined in CALLER at CALL_SITE. CALLER is NULL for
 * a function that was not inlined. */
Instance *source_profile_instance(SourceProfile *profile, Instance *caller, Location call_site,
                                  const SourceFunction *function);
void instance_add_count(Instance *instance, Location location, uint64_t count);
void instance_add_call(SourceProfile *profile, Instance *instance, CallCount call);
void instance_add_run(Instance *instance, uint64_t first_run);

/* Adds all that FROM has to TO, inlined calls too. FROM is of another, finished profile. */
void instance_add_all(SourceProfile *profile, Instance *to, const Instance *from);

/* Fills in and sorts the public members. Call it once, after all counts have been added. Returns
 * the sum of all counts. */
uint64_t source_profile_finish(SourceProfile *profile);
void source_profile_done(SourceProfile *profile);

/* Returns how many functions of a finished profile have this NAME, and in *RET_FIRST the first. */
size_t source_profile_find(const SourceProfile *profile, const char *name,
                           Instance *const **ret_first);
