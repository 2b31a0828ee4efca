/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A pool of threads that run the iterations of a loop in parallel. The threads start when they are
 * first needed. */
#pragma once

#include "common/base/macro.h"

typedef struct ThreadPool ThreadPool;

/* N_THREADS is the number of threads in addition to the caller's, and may be zero. */
ThreadPool *thread_pool_new(unsigned n_threads);
void thread_pool_free(ThreadPool *pool);

/* Calls WORK for each index below N, in any order, and returns when all are done. */
void thread_pool_run(ThreadPool *pool, size_t n, void (*work)(size_t index, void *userdata),
                     void *userdata);
