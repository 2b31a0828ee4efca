/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/base/waiters.h"

#include "common/base/vector.h"

void waiters_add(Waiters *waiters, Waiter *waiter)
{
    waiter->is_waiting = true;
    LIST_INSERT_HEAD(waiters, waiter, link);
}

void waiter_cancel(Waiter *waiter)
{
    if (TAKE_VALUE(waiter->is_waiting, false))
        LIST_REMOVE(waiter, link);
}

void waiters_wake(Waiters *waiters, void *subject)
{
    _cleanup_vector_ VECTOR(Waiter *) woken = {};

    while (!LIST_EMPTY(waiters)) {
        VECTOR_PUSH(&woken, LIST_FIRST(waiters));
        waiter_cancel(LIST_FIRST(waiters));
    }
    VECTOR_FOREACH(waiter, &woken)
        (*waiter)->wake((*waiter)->userdata, subject);
}
