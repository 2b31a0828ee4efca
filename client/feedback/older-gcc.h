/* Makes up for two ways in which GCC before 16 misreads true counts.
 *
 * It finds an inlined call's counts only if its early inliner repeats the decision, and otherwise
 * loses them. So each inlined copy also counts for the function itself.
 *
 * It optimizes a line of count 0 for size, though sampling only shows that the line is rare. */
#pragma once

#include "client/feedback/source-profile.h"

/* Replaces a finished profile with another. */
void adapt_to_older_gcc(SourceProfile *profile);
