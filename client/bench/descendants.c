/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/bench/descendants.h"

#include <sched.h>
#include <signal.h>

#include "common/base/io.h"
#include "common/base/vector.h"

bool descendants_are_listed(void)
{
    return access("/proc/thread-self/children", R_OK) == 0;
}

static char *read_task_file(DIR *tasks, const char *tid, const char *name)
{
    _cleanup_free_ char *path = must_asprintf("%s/%s", tid, name);
    char *text = NULL;

    return read_file_at(dirfd(tasks), path, &text) < 0 ? NULL : text;
}

static bool is_running(DIR *tasks, const char *tid)
{
    _cleanup_free_ char *stat = read_task_file(tasks, tid, "stat");
    const char *name_end = stat ? strrchr(stat, ')') : NULL;

    return name_end && startswith(name_end, ") R");
}

/* A task that has stopped cannot fork behind our back. */
static void add_children(pid_t pid, bool awaits_stop, IdVector *children)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%d/task", pid);
    _cleanup_(closedirp) DIR *tasks = open_directory_at(AT_FDCWD, path);

    for (const char *tid; tasks && (tid = directory_next(tasks));) {
        while (awaits_stop && is_running(tasks, tid) && kill(pid, SIGSTOP) == 0)
            sched_yield();

        _cleanup_free_ char *list = read_task_file(tasks, tid, "children");
        for (char *rest = list, *word; (word = strsep(&rest, " "));)
            if (strtoul(word, NULL, 10) > 0)
                VECTOR_PUSH(children, (uint32_t)strtoul(word, NULL, 10));
    }
}

/* All are listed before any is continued or killed, as it may then hand its children to another. */
void descendants_signal(pid_t ancestor, int number)
{
    _cleanup_vector_ IdVector pids = {};

    add_children(ancestor, false, &pids);
    for (size_t i = 0; i < pids.n; i++) {
        if (number != SIGCONT)
            kill((pid_t)pids.items[i], SIGSTOP);
        add_children((pid_t)pids.items[i], number != SIGCONT, &pids);
    }
    for (size_t i = pids.n; i > 0 && number != SIGSTOP; i--)
        kill((pid_t)pids.items[i - 1], number);
}
