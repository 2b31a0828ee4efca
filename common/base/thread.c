/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/thread.h"

int thread_start(size_t stack_bytes, void *(*function)(void *), void *userdata, pthread_t *ret)
{
    pthread_attr_t attributes;
    pthread_t detached;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    if (!ret)
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);

    int r = -pthread_create(ret ?: &detached, &attributes, function, userdata);
    pthread_attr_destroy(&attributes);
    return r;
}
