/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/process.h"

#include <ctype.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/io.h"

/* Returns what follows KEY on its line, or "". The kernel escapes newlines in the task's name, so a
 * task cannot forge a line. */
static const char *find_value(const char *text, const char *key)
{
    const char *line = strstr(text, key);

    return line ? line + strlen(key) : "";
}

/* Reads the next number on the current line. Returns false at the end of the line. */
static bool take_number(const char **at, int base, uint64_t *ret)
{
    const char *start = *at + strspn(*at, " \t");
    char *end;

    if (!isxdigit((unsigned char)*start))
        return false;
    *ret = strtoull(start, &end, base);
    *at = end;
    return end > start;
}

static bool read_number(const char *text, const char *key, int base, uint64_t *ret)
{
    const char *at = find_value(text, key);

    return take_number(&at, base, ret);
}

static bool read_ids(const char *text, const char *key, uint32_t *ids, size_t n)
{
    const char *at = find_value(text, key);
    uint64_t id;

    for (size_t i = 0; i < n; i++) {
        if (!take_number(&at, 10, &id) || id > UINT32_MAX)
            return false;
        ids[i] = (uint32_t)id;
    }
    return true;
}

static void read_id_list(const char *text, const char *key, IdVector *ids)
{
    const char *at = find_value(text, key);

    for (uint64_t id; take_number(&at, 10, &id) && id <= UINT32_MAX;)
        VECTOR_PUSH(ids, (uint32_t)id);
}

int task_status_parse(const char *text, TaskStatus *ret)
{
    TaskStatus status = {};
    uint64_t data_kib = 0;

    if (!read_ids(text, "\nTgid:", &status.tgid, 1) ||
        !read_ids(text, "\nPPid:", &status.parent, 1) ||
        !read_ids(text, "\nUid:", status.uids, N_IDS) ||
        !read_ids(text, "\nGid:", status.gids, N_IDS) ||
        !read_number(text, "\nCapEff:", 16, &status.effective_capabilities))
        return -EBADMSG;

    read_number(text, "\nVmData:", 10, &data_kib);
    status.data_bytes = data_kib * KIB;
    read_id_list(text, "\nGroups:", &status.groups);
    read_id_list(text, "\nNSpid:", &status.namespace_pids);
    *ret = status;
    return 0;
}

int task_status_read_at(int directory_fd, const char *path, TaskStatus *ret)
{
    _cleanup_free_ char *text = NULL;

    int r = read_file_at(directory_fd, path, &text);
    return r < 0 ? r : task_status_parse(text, ret);
}

int task_status_read(uint32_t tid, TaskStatus *ret)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%u/status", tid);

    return task_status_read_at(AT_FDCWD, path, ret);
}

void task_status_done(TaskStatus *status)
{
    vector_free(&status->groups);
    vector_free(&status->namespace_pids);
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH" */
bool maps_entry_parse(char *line, MapsEntry *ret)
{
    char *fields[5], *dash;

    ARRAY_FOREACH(field, fields)
        if (!(*field = strsep(&line, " ")))
            return false;

    uint64_t start = strtoull(fields[0], &dash, 16);
    if (*dash != '-')
        return false;

    *ret = (MapsEntry){ .start = start,
                        .end = strtoull(dash + 1, NULL, 16),
                        .offset = strtoull(fields[2], NULL, 16),
                        .inode = strtoull(fields[4], NULL, 10),
                        .is_executable = strchr(fields[1], 'x'),
                        .path = line ? line + strspn(line, " ") : "" };
    return true;
}

int open_pidfd(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

void raise_open_file_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}
