/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/synthesize.h"

#include "common/base/io.h"
#include "common/base/process.h"

/* Reads a line of /proc/PID/maps as an MMAP2 record, whose path points into LINE. Returns false
 * for a line that is malformed or not executable. */
static bool parse_mapping(char *line, PerfRecord *record)
{
    MapsEntry entry;

    if (!maps_entry_parse(line, &entry) || !entry.is_executable)
        return false;

    record->type = PERF_RECORD_MMAP2;
    record->mmap = (PerfMmap){ .start = entry.start,
                               .length = entry.end - entry.start,
                               .offset = entry.offset,
                               .identity.inode = entry.inode };
    record->text = *entry.path ? entry.path : "//anon";
    return true;
}

static void add_name(Sanitizer *sanitizer, StreamType type, TaskId task, uint64_t time)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%u/task/%u/comm", task.pid, task.tid);
    _cleanup_free_ char *name = NULL;
    PerfRecord record = {
        .pid = task.pid, .tid = task.tid, .time = time, .text = task.pid ? "[unknown]" : "[idle]"
    };

    if (read_file_at(AT_FDCWD, path, &name) == 0 && *name) {
        name[strlen(name) - 1] = '\0';
        record.text = name;
    }
    if (type == STREAM_FOUND_PROCESS) {
        record.parent.pid = proc_parent_of(task.pid);
        sanitizer_add_found_process(sanitizer, &record);
    } else {
        sanitizer_add_name(sanitizer, type, &record);
    }
}

static void add_process(Sanitizer *sanitizer, TaskId task, int maps_fd, uint64_t time)
{
    PerfRecord record = { .pid = task.pid, .tid = task.tid, .time = time };
    _cleanup_free_ char *maps = NULL;

    add_name(sanitizer, STREAM_FOUND_PROCESS, (TaskId){ task.pid, task.pid }, time);
    if (read_all(maps_fd, &maps, NULL) < 0)
        return;

    /* These paths start at our root. The kernel's own records start at the process's. */
    _cleanup_free_ char *link = must_asprintf("/proc/%u/root", task.tid);
    char root[PATH_MAX] = "";
    if (readlinkat(AT_FDCWD, link, root, sizeof root - 1) < 0)
        *root = '\0';

    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
        if (strlen(line) >= 2 * (size_t)PATH_MAX || !parse_mapping(line, &record))
            continue;

        const char *inside = startswith(record.text, root);
        record.text = inside && *inside == '/' && root[1] ? inside : record.text;
        sanitizer_add_sideband(sanitizer, &record);
    }
}

static bool synthesize(Sanitizer *sanitizer, TaskId task, uint64_t time, bool needs_mappings)
{
    _cleanup_close_ int fd = proc_open_maps(task);
    _cleanup_vector_ TaskVector threads = {};

    /* The thread may have exited since, and left the others. */
    proc_list_threads(task.pid, &threads);
    VECTOR_FOREACH(thread, &threads)
        if (fd == -ESRCH) {
            task = *thread;
            fd = proc_open_maps(task);
        }
    if (fd < 0 && needs_mappings)
        return false;

    add_process(sanitizer, task, fd, time);
    VECTOR_FOREACH(thread, &threads)
        add_name(sanitizer, STREAM_FOUND_THREAD, *thread, time);
    return fd >= 0;
}

bool synthesize_process(Sanitizer *sanitizer, TaskId task, uint64_t time)
{
    return synthesize(sanitizer, task, time, false);
}

bool synthesize_readable_process(Sanitizer *sanitizer, TaskId task, uint64_t time)
{
    return synthesize(sanitizer, task, time, true);
}
