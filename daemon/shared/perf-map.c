/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/shared/perf-map.h"

#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/base/alloc.h"
#include "common/base/io.h"
#include "common/base/process.h"
#include "common/elf/mapping-name.h"
#include "common/ingest/jit-file.h"

static int open_in_root(const char *root, const char *path, int flags)
{
    struct open_how how = { .flags = flags | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
    _cleanup_close_ int root_fd = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);

    return root_fd < 0 ? -1 : (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
}

/* A hard link could make one of the user's other files pass for it. */
static bool is_acceptable(int fd, uint32_t uid)
{
    struct stat status;

    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == uid &&
           status.st_nlink == 1;
}

/* Opening a device or a FIFO for real could block, or act. */
static int open_checked(const char *root, uint32_t pid, uint32_t uid, const char *dump_path)
{
    _cleanup_free_ char *path = jit_file_path(pid, dump_path);
    _cleanup_close_ int handle = open_in_root(root, path, O_PATH);
    _cleanup_close_ int fd = is_acceptable(handle, uid)
                                 ? open_in_root(root, path, O_RDONLY | O_NONBLOCK | O_NOCTTY)
                                 : -1;

    return is_acceptable(fd, uid) ? TAKE_FD(fd) : -ENOENT;
}

int perf_map_open(uint32_t pid, uint32_t uid, const char *dump_path)
{
    _cleanup_free_ char *root = must_asprintf("/proc/%u/root", pid);
    _cleanup_(task_status_done) TaskStatus status = {};
    uint32_t own_pid = pid;

    if (dump_path && !mapping_is_jit_dump(dump_path))
        return -EPERM;
    if (task_status_read(pid, &status) == 0)
        uid = status.uids[ID_FILE_SYSTEM];
    if (status.namespace_pids.n > 0)
        own_pid = status.namespace_pids.items[status.namespace_pids.n - 1];

    int fd = open_checked(root, own_pid, uid, dump_path);
    return fd >= 0 ? fd : open_checked("/", pid, uid, dump_path);
}
