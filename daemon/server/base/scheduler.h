/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Shares the event loop between accounts (users, each with their sub-uids). Each step of work for a
 * client is a turn, and accounts take turns round-robin, so a thousand connections get no more than
 * one does. */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

typedef enum Priority {
    PRIORITY_URGENT, /* a build is waiting */
    PRIORITY_NORMAL,
    N_PRIORITIES,
} Priority;

typedef struct Turn Turn;

/* One account's waiting turns of one priority. A zeroed TurnQueue is empty. */
typedef struct TurnQueue {
    TAILQ_HEAD(, Turn) turns;
    TAILQ_ENTRY(TurnQueue) link;
} TurnQueue;

struct Turn {
    void (*take)(void *userdata);
    void *userdata;

    /* Private. */
    TurnQueue *queue; /* NULL unless the turn is waiting */
    Priority priority;
    TAILQ_ENTRY(Turn) link;
};

typedef struct Scheduler {
    TAILQ_HEAD(, TurnQueue) ready[N_PRIORITIES]; /* the queues that are not empty */
    struct event *timer;
} Scheduler;

void scheduler_init(Scheduler *scheduler, struct event_base *base);
void scheduler_done(Scheduler *scheduler);

/* Queues TURN in QUEUES, which are one account's, by priority. A turn that is already waiting keeps
 * its place. */
void scheduler_add(Scheduler *scheduler, Turn *turn, TurnQueue *queues, Priority priority);

/* Does nothing for a turn that is not waiting. */
void scheduler_remove(Scheduler *scheduler, Turn *turn);
