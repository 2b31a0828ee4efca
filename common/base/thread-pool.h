/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Threads that share out a loop. They start when they are first needed. */
#pragma once

#include "common/base/macro.h"

typedef struct ThreadPool ThreadPool;

/* With this many threads beside the caller's, which may be none. */
ThreadPool *thread_pool_new(unsigned n_threads);
void thread_pool_free(ThreadPool *pool);

/* Calls WORK for each index below N, in any order, and returns when all are done. */
void thread_pool_run(ThreadPool *pool, size_t n, void (*work)(size_t index, void *userdata),
                     void *userdata);
