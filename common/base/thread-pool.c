/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/thread-pool.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/thread.h"
#include "common/base/vector.h"

/* Indexes are taken this many at a time. */
#define STRIDE 8
#define STACK_BYTES (512 * KIB)

struct ThreadPool {
    unsigned n_wanted;
    VECTOR(pthread_t) threads;
    pthread_mutex_t mutex;
    pthread_cond_t has_work, has_finished;
    unsigned n_invited, n_working;
    bool is_ending;

    /* The members below change only while no thread is working. */
    void (*work)(size_t index, void *userdata);
    void *userdata;
    size_t n;
    atomic_size_t next;
};

ThreadPool *thread_pool_new(unsigned n_threads)
{
    ThreadPool *pool = NEW(ThreadPool);

    pool->n_wanted = n_threads;
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    pthread_cond_init(&pool->has_finished, NULL);
    return pool;
}

void thread_pool_free(ThreadPool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    pool->is_ending = true;
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_broadcast(&pool->has_work);

    VECTOR_FOREACH(thread, &pool->threads)
        pthread_join(*thread, NULL);
    vector_free(&pool->threads);
    free(pool);
}

static void take_turns(ThreadPool *pool)
{
    for (size_t first; (first = atomic_fetch_add(&pool->next, STRIDE)) < pool->n;)
        for (size_t i = first; i < MIN(first + STRIDE, pool->n); i++)
            pool->work(i, pool->userdata);
}

static void *serve(void *userdata)
{
    ThreadPool *pool = userdata;

    pthread_mutex_lock(&pool->mutex);
    while (!pool->is_ending) {
        if (pool->n_invited == 0) {
            pthread_cond_wait(&pool->has_work, &pool->mutex);
            continue;
        }

        pool->n_invited--;
        pool->n_working++;
        pthread_mutex_unlock(&pool->mutex);
        take_turns(pool);
        pthread_mutex_lock(&pool->mutex);
        if (--pool->n_working == 0)
            pthread_cond_signal(&pool->has_finished);
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

/* The owner's limit on processes may allow fewer threads than were asked for. */
static void start_threads(ThreadPool *pool)
{
    pthread_t thread;

    while (pool->threads.n < pool->n_wanted && thread_start(STACK_BYTES, serve, pool, &thread) == 0)
        VECTOR_PUSH(&pool->threads, thread);
    pool->n_wanted = (unsigned)pool->threads.n;
}

void thread_pool_run(ThreadPool *pool, size_t n, void (*work)(size_t index, void *userdata),
                     void *userdata)
{
    if (pool->threads.n < pool->n_wanted)
        start_threads(pool);

    pthread_mutex_lock(&pool->mutex);
    pool->work = work;
    pool->userdata = userdata;
    pool->n = n;
    pool->next = 0;
    pool->n_invited = pool->n_wanted;
    pthread_mutex_unlock(&pool->mutex);
    pthread_cond_broadcast(&pool->has_work);

    take_turns(pool);

    /* A thread that has not had a CPU yet is not waited for. */
    pthread_mutex_lock(&pool->mutex);
    pool->n_invited = 0;
    while (pool->n_working > 0)
        pthread_cond_wait(&pool->has_finished, &pool->mutex);
    pthread_mutex_unlock(&pool->mutex);
}
