/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/attach.h"

#include "common/base/io.h"

/* A program that starts threads all the time never shows the same list twice. By now each new
 * thread has all but surely inherited its events. */
#define PASSES_MAX 4

static int attach_task(const Job *job, const Target *target, Events *events, TaskId task)
{
    _cleanup_close_ int before = target_open_maps(job, task);
    if (before < 0)
        return before;

    size_t mark = events->open.n;
    int r = events_open_task(events, target, (pid_t)task.tid);
    if (r < 0)
        return r;

    /* The task could have run a setuid program meanwhile, or died and left its tid to another. */
    _cleanup_close_ int after = target_open_maps(job, task);
    if (after >= 0 && proc_maps_are_current(before))
        return 0;

    events_close_since(events, mark);
    return after < 0 ? after : -EAGAIN;
}

static void list_tasks(const Target *target, TaskVector *tasks)
{
    _cleanup_vector_ IdVector descendants = {};

    proc_list_threads((uint32_t)target->pid, tasks);
    if (!target->threads[0])
        proc_list_descendants(target->pid, &descendants);
    VECTOR_FOREACH(pid, &descendants)
        proc_list_threads(*pid, tasks);
}

static int attach_family(const Job *job, const Target *target, Events *events,
                         Attachment *attachment)
{
    _cleanup_(map_free) Map settled = {};
    bool changed = true;

    for (int pass = 0; changed && pass < PASSES_MAX; pass++) {
        _cleanup_vector_ TaskVector tasks = {};

        changed = false;
        list_tasks(target, &tasks);
        VECTOR_FOREACH(task, &tasks) {
            if (map_get(&settled, task->tid))
                continue;

            int r = attach_task(job, target, events, *task);
            if (r < 0 && r != -EAGAIN && r != -ESRCH && r != -EACCES)
                return r;

            changed |= r == 0 || r == -EAGAIN;
            if (r != -EAGAIN)
                map_put(&settled, task->tid, 1);
            if (r == 0) {
                VECTOR_PUSH(&attachment->tasks, *task);
                attachment->may_overlap |= pass > 0;
            }
        }
    }
    return attachment->tasks.n > 0 ? 0 : -ESRCH;
}

/* A thread that starts meanwhile may or may not have inherited counters, and nothing tells which.
 * So we start again until none has. The last try may miss a thread, but counts none twice. */
static int attach_family_once(const Job *job, const Target *target, Events *events)
{
    for (int pass = 1;; pass++) {
        _cleanup_vector_ TaskVector before = {}, after = {};
        _cleanup_(map_free) Map listed = {};
        bool is_stable = true;

        list_tasks(target, &before);
        VECTOR_FOREACH(task, &before) {
            int r = attach_task(job, target, events, *task);
            if (r < 0 && r != -EAGAIN && r != -ESRCH && r != -EACCES)
                return r;
            is_stable &= r != -EAGAIN;
            map_put(&listed, task->tid, 1);
        }

        list_tasks(target, &after);
        VECTOR_FOREACH(task, &after)
            is_stable &= map_get(&listed, task->tid) != 0;
        if (is_stable || pass == PASSES_MAX)
            return events->open.n > 0 ? 0 : -ESRCH;
        events_close_since(events, 0);
    }
}

int attach(const Job *job, const Target *target, Events *events, Attachment *ret)
{
    int r;

    /* A process that is about to exec has neither threads nor children to look for. */
    if (job->sampler.launch)
        r = attach_task(job, target, events, (TaskId){ target->pid, target->pid });
    else if (job->plan.counts)
        r = attach_family_once(job, target, events);
    else
        r = attach_family(job, target, events, ret);
    return r == 0 && proc_has_exited(target->pidfd) ? -ESRCH : r;
}
