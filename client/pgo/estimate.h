/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Estimates from the pieces of a unit how often each line of each scope ran. */
#pragma once

#include "client/pgo/pieces.h"

typedef struct Estimate {
    uint32_t scope, line, discriminator;
    uint64_t count;
    uint64_t first; /* the count of the line's first statement */

    /* Another line has the count of the same block, with the jump that ends it. GCC 16 gives a
     * block without a count that of the hottest assignment whose value passes through it. */
    bool is_redundant;
} Estimate;

typedef VECTOR(Estimate) Estimates;

/* What a line gets whose blocks have different counts. */
typedef enum LineRule {
    LINE_RULE_EACH_BLOCK, /* a count for each discriminator */
    LINE_RULE_HIGHEST,

    /* GCC 12 gives each block the highest count of its lines. It repairs a count that is too low
     * far better than one that is too high. */
    LINE_RULE_LOWEST,
} LineRule;

/* Returns the rule for READER, which is a GCC's version or READER_LLVM, when the code was built by
 * GCC_PRODUCER, which is a GCC's version or zero for LLVM. */
LineRule line_rule_choose(uint32_t reader, uint32_t gcc_producer, bool has_branch_stacks);

/* Appends the estimates in the order of scopes and lines. PIECES are reordered. */
void estimate_lines(Pieces *pieces, LineRule rule, Estimates *estimates);
