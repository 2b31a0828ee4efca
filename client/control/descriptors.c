/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/control/descriptors.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "common/base/io.h"

/* A chroot may have no /proc to list the descriptors. But each of profctl's own took the lowest
 * free number, so none lies beyond this many free ones. */
#define FREE_NUMBERS_MAX 1024

/* The N of /dev/fd/N, or -1. */
static int number_in(const char *path)
{
    const char *number = startswith(path, "/dev/fd/") ?: startswith(path, "/proc/self/fd/");

    return number ? (int)strtol(number, NULL, 10) : -1;
}

static bool leads_through(const char *path, int fd)
{
    struct stat named, held;

    if (number_in(path) >= 0)
        return number_in(path) == fd;
    return stat(path, &named) == 0 && fstat(fd, &held) == 0 && named.st_dev == held.st_dev &&
           named.st_ino == held.st_ino;
}

static bool is_needed(int fd, const char *const *paths, size_t n_paths)
{
    for (size_t i = 0; i < n_paths; i++)
        if (paths[i] && leads_through(paths[i], fd))
            return true;
    return false;
}

void descriptors_release(const char *const *paths, size_t n_paths)
{
    _cleanup_close_ int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int fd, highest_named = -1;

    for (size_t i = 0; i < n_paths; i++)
        if (paths[i] && fcntl(number_in(paths[i]), F_GETFD) >= 0)
            highest_named = MAX(highest_named, number_in(paths[i]));

    for (fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++)
        if (!is_needed(fd, paths, n_paths))
            dup2(null, fd);

    fd = STDERR_FILENO + 1;
    for (int n_free = 0; n_free < FREE_NUMBERS_MAX || fd <= highest_named; fd++) {
        int flags = fcntl(fd, F_GETFD);

        /* Each descriptor that profctl opens itself is close-on-exec. */
        if (flags < 0)
            n_free++;
        else if (!(flags & FD_CLOEXEC) && !is_needed(fd, paths, n_paths))
            close(fd);
    }
    close_range(fd, ~0U, 0);
}
