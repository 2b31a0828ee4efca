/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/sampler/synthesize.h"

#include "common/base/io.h"
#include "common/base/process.h"

/* Whether ENTRY is anonymous memory between two parts of one file. That is where a program has put
 * a copy of its code, to have huge pages for it. */
static bool is_copy_of_file(const MapsEntry *before, const MapsEntry *entry, const MapsEntry *after)
{
    return entry->inode == 0 && before->inode != 0 && before->inode == after->inode &&
           after->start - before->start == after->offset - before->offset;
}

/* Describes the executable mapping at INDEX as an MMAP2 record. */
static void describe_mapping(const MapsEntry *entries, size_t n, size_t index, PerfRecord *record)
{
    const MapsEntry *entry = &entries[index], *source = entry;

    if (index > 0 && index + 1 < n && is_copy_of_file(entry - 1, entry, entry + 1))
        source = entry - 1;

    record->type = PERF_RECORD_MMAP2;
    record->mmap = (PerfMmap){ .start = entry->start,
                               .length = entry->end - entry->start,
                               .offset = source->offset + entry->start - source->start,
                               .identity.inode = source->inode };
    record->text = *source->path ? source->path : "//anon";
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

    _cleanup_vector_ VECTOR(MapsEntry) entries = {};
    MapsEntry entry;
    for (char *rest = maps, *line; (line = strsep(&rest, "\n"));)
        if (strlen(line) < 2 * (size_t)PATH_MAX && maps_entry_parse(line, &entry))
            VECTOR_PUSH(&entries, entry);

    for (size_t i = 0; i < entries.n; i++) {
        if (!entries.items[i].is_executable)
            continue;

        describe_mapping(entries.items, entries.n, i, &record);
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
