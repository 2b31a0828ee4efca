/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/base/scheduler.h"

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "daemon/server/base/timer.h"

/* Urgent turns go first, but for no longer than this before a normal one, so that a flood of them
 * starves nobody. */
#define URGENT_NSEC (5 * NSEC_PER_MSEC)

void scheduler_add(Scheduler *scheduler, Turn *turn, TurnQueue *queues, Priority priority)
{
    TurnQueue *queue = &queues[priority];

    if (turn->queue)
        return;

    if (TAILQ_EMPTY(&queue->turns)) {
        TAILQ_INIT(&queue->turns);
        TAILQ_INSERT_TAIL(&scheduler->ready[priority], queue, link);
    }
    TAILQ_INSERT_TAIL(&queue->turns, turn, link);
    turn->queue = queue;
    turn->priority = priority;

    if (!evtimer_pending(scheduler->timer, NULL))
        timer_set(scheduler->timer, 0);
}

void scheduler_remove(Scheduler *scheduler, Turn *turn)
{
    TurnQueue *queue = TAKE_PTR(turn->queue);

    if (!queue)
        return;

    TAILQ_REMOVE(&queue->turns, turn, link);
    if (TAILQ_EMPTY(&queue->turns))
        TAILQ_REMOVE(&scheduler->ready[turn->priority], queue, link);
}

/* Returns false if no turn of that priority is waiting. */
static bool take_turn(Scheduler *scheduler, Priority priority)
{
    TurnQueue *queue = TAILQ_FIRST(&scheduler->ready[priority]);

    if (!queue)
        return false;

    TAILQ_REMOVE(&scheduler->ready[priority], queue, link);
    TAILQ_INSERT_TAIL(&scheduler->ready[priority], queue, link);

    Turn *turn = TAILQ_FIRST(&queue->turns);
    scheduler_remove(scheduler, turn);
    turn->take(turn->userdata);
    return true;
}

/* Between two calls, the loop sees to sockets and helpers. */
static void take_turns(int fd, short what, void *userdata)
{
    Scheduler *scheduler = userdata;
    uint64_t deadline = monotonic_nsec() + URGENT_NSEC;

    while (take_turn(scheduler, PRIORITY_URGENT) && monotonic_nsec() < deadline)
        continue;
    take_turn(scheduler, PRIORITY_NORMAL);

    ARRAY_FOREACH(ready, scheduler->ready)
        if (!TAILQ_EMPTY(ready))
            timer_set(scheduler->timer, 0);
}

void scheduler_init(Scheduler *scheduler, struct event_base *base)
{
    ARRAY_FOREACH(ready, scheduler->ready)
        TAILQ_INIT(ready);
    scheduler->timer = MUST(evtimer_new(base, take_turns, scheduler));
}

void scheduler_done(Scheduler *scheduler)
{
    event_free(TAKE_PTR(scheduler->timer));
}
