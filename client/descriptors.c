#include "client/descriptors.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "client/output.h"
#include "common/base/io.h"

static bool leads_through(const char *path, int fd)
{
    const char *number = startswith(path, "/dev/fd/") ?: startswith(path, "/proc/self/fd/");
    struct stat named, held;

    if (number)
        return strtol(number, NULL, 10) == fd;
    return output_is_written_in_place(path) && stat(path, &named) == 0 && fstat(fd, &held) == 0 &&
           named.st_dev == held.st_dev && named.st_ino == held.st_ino;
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
    _cleanup_(closedirp) DIR *listing = open_directory_at(AT_FDCWD, "/proc/self/fd");

    for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++)
        if (!is_needed(fd, paths, n_paths))
            dup2(null, fd);

    for (const char *name; listing && (name = directory_next(listing));) {
        int fd = (int)strtol(name, NULL, 10);

        /* Each descriptor that profctl opens itself is close-on-exec. */
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0 && !is_needed(fd, paths, n_paths))
            close(fd);
    }
}
