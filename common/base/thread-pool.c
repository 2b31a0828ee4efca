#include "common/base/thread-pool.h"

#include <pthread.h>
#include <stdatomic.h>

#include "common/base/vector.h"

/* Indexes are taken this many at a time. */
#define STRIDE 8
#define STACK_BYTES (512 * KIB)

struct Crew {
    unsigned n_wanted;
    VECTOR(pthread_t) threads;
    pthread_mutex_t mutex;
    pthread_cond_t has_work, has_finished;
    unsigned n_invited, n_working;
    bool is_ending;

    /* These change only while none is working. */
    void (*work)(size_t index, void *userdata);
    void *userdata;
    size_t n;
    atomic_size_t next;
};

Crew *crew_new(unsigned n_threads)
{
    Crew *crew = NEW(Crew);

    crew->n_wanted = n_threads;
    pthread_mutex_init(&crew->mutex, NULL);
    pthread_cond_init(&crew->has_work, NULL);
    pthread_cond_init(&crew->has_finished, NULL);
    return crew;
}

void crew_free(Crew *crew)
{
    pthread_mutex_lock(&crew->mutex);
    crew->is_ending = true;
    pthread_mutex_unlock(&crew->mutex);
    pthread_cond_broadcast(&crew->has_work);

    VECTOR_FOREACH(thread, &crew->threads)
        pthread_join(*thread, NULL);
    vector_free(&crew->threads);
    free(crew);
}

static void take_turns(Crew *crew)
{
    for (size_t first; (first = atomic_fetch_add(&crew->next, STRIDE)) < crew->n;)
        for (size_t i = first; i < MIN(first + STRIDE, crew->n); i++)
            crew->work(i, crew->userdata);
}

static void *serve(void *userdata)
{
    Crew *crew = userdata;

    pthread_mutex_lock(&crew->mutex);
    while (!crew->is_ending) {
        if (crew->n_invited == 0) {
            pthread_cond_wait(&crew->has_work, &crew->mutex);
            continue;
        }

        crew->n_invited--;
        crew->n_working++;
        pthread_mutex_unlock(&crew->mutex);
        take_turns(crew);
        pthread_mutex_lock(&crew->mutex);
        if (--crew->n_working == 0)
            pthread_cond_signal(&crew->has_finished);
    }
    pthread_mutex_unlock(&crew->mutex);
    return NULL;
}

/* The owner's limit on processes may allow fewer. */
static void hire(Crew *crew)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    while (crew->threads.n < crew->n_wanted &&
           pthread_create(&thread, &attributes, serve, crew) == 0)
        VECTOR_PUSH(&crew->threads, thread);
    crew->n_wanted = (unsigned)crew->threads.n;
    pthread_attr_destroy(&attributes);
}

void crew_run(Crew *crew, size_t n, void (*work)(size_t index, void *userdata), void *userdata)
{
    if (crew->threads.n < crew->n_wanted)
        hire(crew);

    pthread_mutex_lock(&crew->mutex);
    crew->work = work;
    crew->userdata = userdata;
    crew->n = n;
    crew->next = 0;
    crew->n_invited = crew->n_wanted;
    pthread_mutex_unlock(&crew->mutex);
    pthread_cond_broadcast(&crew->has_work);

    take_turns(crew);

    /* One that has not had a CPU yet is not waited for. */
    pthread_mutex_lock(&crew->mutex);
    crew->n_invited = 0;
    while (crew->n_working > 0)
        pthread_cond_wait(&crew->has_finished, &crew->mutex);
    pthread_mutex_unlock(&crew->mutex);
}
