/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A list of parties that wait for something to happen, such as connections that wait for the end of
 * a recording. */
#pragma once

#include <stdbool.h>
#include <sys/queue.h>

typedef struct Waiter {
    /* SUBJECT is the argument of waiters_wake(). */
    void (*wake)(void *userdata, void *subject);
    void *userdata;
    bool is_waiting;

    /* Private. */
    LIST_ENTRY(Waiter) link;
} Waiter;

typedef LIST_HEAD(, Waiter) Waiters;

void waiters_add(Waiters *waiters, Waiter *waiter);

/* Takes the waiter off its list, if it is on one. */
void waiter_cancel(Waiter *waiter);

/* Empties the list, and then wakes each waiter, which may add itself again. */
void waiters_wake(Waiters *waiters, void *subject);
