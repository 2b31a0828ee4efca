/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/shared/mapped-path.h"

#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/alloc.h"
#include "common/base/io.h"

static int open_in_root(const MappedPath *where)
{
    struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
    _cleanup_free_ char *root = must_asprintf("/proc/%u/root", where->task);
    _cleanup_close_ int root_fd = open(where->task ? root : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root_fd < 0)
        return negative_errno();

    int fd = (int)syscall(SYS_openat2, root_fd, where->path, &how, sizeof how);
    return fd < 0 ? negative_errno() : fd;
}

static int open_executable(const MappedPath *where)
{
    _cleanup_free_ char *link = must_asprintf("/proc/%u/exe", where->task);

    int fd = open(link, O_PATH | O_CLOEXEC);
    return fd < 0 ? negative_errno() : fd;
}

/* A mapping's path starts at the task's root, and a link in /proc at ours. So for a task in a
 * chroot, the link's target only ends with the path. */
bool descriptor_is_for_deleted_path(int directory_fd, const char *name, const char *path)
{
    _cleanup_free_ char *wanted = must_asprintf("%s" DELETED_SUFFIX, path);
    char target[PATH_MAX] = "";
    ssize_t length = readlinkat(directory_fd, name, target, sizeof target - 1);

    return length >= (ssize_t)strlen(wanted) && streq(target + length - strlen(wanted), wanted);
}

static int open_through_descriptor(const MappedPath *where)
{
    _cleanup_free_ char *path = must_asprintf("/proc/%u/fd", where->task);
    _cleanup_(closedirp) DIR *directory = open_directory_at(AT_FDCWD, path);
    const char *name;

    for (int i = 0; directory && i < SEARCHED_DESCRIPTORS_MAX && (name = directory_next(directory));
         i++) {
        if (!descriptor_is_for_deleted_path(dirfd(directory), name, where->path))
            continue;

        int fd = openat(dirfd(directory), name, O_PATH | O_CLOEXEC);
        return fd < 0 ? negative_errno() : fd;
    }
    return -ENOENT;
}

int mapped_path_open(const MappedPath *where)
{
    switch (where->place) {
    case PLACE_ROOT:
        return open_in_root(where);
    case PLACE_EXECUTABLE:
        return open_executable(where);
    case PLACE_DESCRIPTORS:
        return open_through_descriptor(where);
    }
    return -EINVAL;
}
