/* Threads that share out a loop. They start when they are first needed. */
#pragma once

#include "common/base/macro.h"

typedef struct Crew Crew;

/* With this many threads beside the caller's, which may be none. */
Crew *crew_new(unsigned n_threads);
void crew_free(Crew *crew);

/* Calls WORK for each index below N, in any order, and returns when all are done. */
void crew_run(Crew *crew, size_t n, void (*work)(size_t index, void *userdata), void *userdata);
