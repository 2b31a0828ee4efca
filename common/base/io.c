/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/base/io.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "common/base/vector.h"

void closep(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int read_all(int fd, char **ret, size_t *ret_size)
{
    _cleanup_vector_ Buffer buffer = {};

    for (;;) {
        VECTOR_RESERVE(&buffer, 4096);
        ssize_t n =
            TEMP_FAILURE_RETRY(read(fd, buffer.items + buffer.n, buffer.capacity - buffer.n));
        if (n < 0)
            return negative_errno();
        if (n == 0)
            break;
        buffer.n += n;
    }

    buffer.items[buffer.n] = '\0';
    if (ret_size)
        *ret_size = buffer.n;
    *ret = (char *)TAKE_PTR(buffer.items);
    return 0;
}

int read_file_at(int dir_fd, const char *path, char **ret)
{
    _cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? negative_errno() : read_all(fd, ret, NULL);
}

long read_integer_file(const char *path, long fallback)
{
    _cleanup_free_ char *text = NULL;

    return read_file_at(AT_FDCWD, path, &text) < 0 ? fallback : strtol(text, NULL, 10);
}

int write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
        if (n < 0)
            return negative_errno();
        done += n;
    }
    return 0;
}

int make_directories(const char *path, mode_t mode)
{
    _cleanup_free_ char *copy = must_strdup(path);

    for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(copy, 0755) < 0 && errno != EEXIST)
            return negative_errno();
        *slash = '/';
    }
    return mkdir(copy, mode) < 0 && errno != EEXIST ? negative_errno() : 0;
}

DIR *open_directory_at(int dir_fd, const char *path)
{
    _cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = fd < 0 ? NULL : fdopendir(fd);

    if (directory)
        TAKE_FD(fd);
    return directory;
}

const char *directory_next(DIR *directory)
{
    for (struct dirent *entry; (entry = readdir(directory));)
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            return entry->d_name;
    return NULL;
}

int sealed_file_create(const char *name, const void *data, size_t size)
{
    _cleanup_close_ int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return negative_errno();

    int r = write_all(fd, data, size);
    if (r < 0)
        return r;

    if (lseek(fd, 0, SEEK_SET) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE) < 0)
        return negative_errno();
    return TAKE_FD(fd);
}

void reserve_standard_descriptors(void)
{
    int fd;

    do
        fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    while (fd >= 0 && fd <= STDERR_FILENO);
    closep(&fd);
}

bool is_same_file(const char *path, const char *other)
{
    struct stat a, b;

    return path && stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

int open_regular_file(const char *path)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return negative_errno();

    /* The kernel's own files have no size, and some never end. */
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return -EBADF;

    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? negative_errno() : fd;
}
