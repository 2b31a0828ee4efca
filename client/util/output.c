/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/util/output.h"

#include <ar.h>
#include <elf.h>
#include <endian.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "common/recording/rows.h"

#define SQLITE_APPLICATION_ID_OFFSET 68
#define ID_DIGITS_MAX 20
/* Enough of a file to tell its kind. */
#define HEAD_BYTES 128
#define LINKS_MAX 40

/* A name such as /dev/stdout leads to a file that someone has open, which a rename would miss. */
bool output_is_written_in_place(const char *path)
{
    struct stat status;

    return (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) || startswith(path, "/dev/std") ||
           startswith(path, "/dev/fd/") || startswith(path, "/proc/self/fd/");
}

static OutputKind identify(const char *head, size_t size)
{
    uint32_t application = 0;

    if (size >= SQLITE_APPLICATION_ID_OFFSET + sizeof application)
        memcpy(&application, head + SQLITE_APPLICATION_ID_OFFSET, sizeof application);

    size_t digits = strspn(head, "0123456789");
    if (size == 0)
        return OUTPUT_EMPTY;
    if (streq(head, "SQLite format 3") && be32toh(application) == RECORDING_APPLICATION_ID)
        return OUTPUT_RECORDING;
    if (startswith(head, "PERFILE2"))
        return OUTPUT_PERF_DATA;
    if (strcasestr(head, "profd-pgo") == (startswith(head, BYTE_ORDER_MARK) ?: head))
        return OUTPUT_PGO;
    if (startswith(head, ELFMAG) || startswith(head, "#!") || startswith(head, ARMAG))
        return OUTPUT_PROGRAM;
    if (digits > 0 && digits <= ID_DIGITS_MAX && digits + strspn(head + digits, "\r\n") == size)
        return OUTPUT_ID;
    return OUTPUT_OTHER;
}

static int check_kind(const char *path, OutputKind kind, Error *error)
{
    static const char *const names[] = {
        [OUTPUT_RECORDING] = "a recording",
        [OUTPUT_PERF_DATA] = "a perf.data",
        [OUTPUT_ID] = "a recording's id",
        [OUTPUT_PROGRAM] = "a program or library",
        [OUTPUT_PGO] = "a profile from 'pgo train'",
    };
    _cleanup_close_ int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    char head[HEAD_BYTES + 1] = {};

    if (fd < 0 && errno == ENOENT)
        return 0;

    ssize_t size = fd < 0 ? -1 : read(fd, head, HEAD_BYTES);
    if (size < 0)
        return error_set_errno(error, "cannot write %s: %m", path);

    OutputKind found = identify(head, size);
    /* A rename would pass over write protection. */
    if (found == OUTPUT_EMPTY || found == kind || (found == OUTPUT_ID && kind == OUTPUT_OTHER))
        return access(path, W_OK) < 0 ? error_set_errno(error, "cannot write %s: %m", path) : 0;
    return error_set(error, -EINVAL,
                     "the output would replace %s, which is %s%s; remove it, or name another file",
                     path, kind == OUTPUT_OTHER ? "" : "not ",
                     names[kind == OUTPUT_OTHER ? found : kind]);
}

/* Unlike realpath(), this also follows a link to a file that does not exist yet. */
static char *follow_links(const char *path)
{
    char *name = must_strdup(path), target[PATH_MAX];

    for (int i = 0; i < LINKS_MAX; i++) {
        ssize_t length = readlink(name, target, sizeof target - 1);
        if (length < 0)
            break;

        _cleanup_free_ char *link = name;
        target[length] = '\0';
        name = *target == '/' ? must_strdup(target) : must_asprintf("%s/%s", dirname(link), target);
    }
    return name;
}

static char *directory_of(const char *path)
{
    _cleanup_free_ char *copy = must_strdup(path);

    return must_strdup(dirname(copy));
}

/* The reasons for which rename() fails in a directory where a new file can be made. */
static int check_renaming(const char *path)
{
    _cleanup_free_ char *directory = directory_of(path);
    struct statx file;
    struct stat parent;

    if (path[strlen(path) - 1] == '/')
        return -EISDIR;
    if (statx(AT_FDCWD, path, 0, STATX_UID, &file) < 0 || stat(directory, &parent) < 0)
        return 0;

    if (file.stx_attributes & STATX_ATTR_MOUNT_ROOT)
        return -EBUSY;
    if (file.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND))
        return -EPERM;

    uid_t uid = geteuid();
    bool is_ours = uid == 0 || uid == file.stx_uid || uid == parent.st_uid;
    return (parent.st_mode & S_ISVTX) && !is_ours ? -EPERM : 0;
}

static int open_temporary(Output *output)
{
    _cleanup_free_ char *directory = directory_of(output->path);
    _cleanup_free_ char *name = must_asprintf("%s/.profctl-XXXXXX", directory);
    struct stat old;

    int r = check_renaming(output->path);
    if (r < 0)
        return r;

    int fd = mkostemp(name, O_CLOEXEC);
    if (fd < 0)
        return negative_errno();

    mode_t mask = umask(0);
    umask(mask);
    fchmod(fd, stat(output->path, &old) == 0 ? old.st_mode & ACCESSPERMS : DEFFILEMODE & ~mask);
    output->temporary = TAKE_PTR(name);
    output->stream = MUST(fdopen(fd, "w"));
    return 0;
}

/* After a command has run, signals are blocked. They must still end a wait for a pipe's reader. */
static FILE *open_in_place(const char *path)
{
    _cleanup_close_ int probe = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    sigset_t endings, before;

    sigemptyset(&endings);
    if (probe < 0 && errno == ENXIO) {
        sigaddset(&endings, SIGINT);
        sigaddset(&endings, SIGTERM);
        sigaddset(&endings, SIGHUP);
    }

    sigprocmask(SIG_UNBLOCK, &endings, &before);
    FILE *stream = fopen(path, "ae");
    sigprocmask(SIG_SETMASK, &before, NULL);
    return stream;
}

static bool is_standard_output(const char *path)
{
    return !path || streq(path, "-");
}

int output_open_as(Output *output, const char *path, OutputKind kind, Error *error)
{
    if (is_standard_output(path)) {
        *output = (Output){ .stream = stdout, .path = must_strdup("standard output") };
        return 0;
    }

    if (output_is_written_in_place(path)) {
        *output = (Output){ .stream = open_in_place(path) };
        if (!output->stream)
            return error_set_errno(error, "cannot write %s: %m", path);
        output->path = must_strdup(path);
        return 0;
    }

    *output = (Output){ .path = follow_links(path), .kind = kind };
    int r = check_kind(path, kind, error);
    if (r < 0)
        return r;

    r = open_temporary(output);
    return r < 0 ? error_set(error, r, "cannot write %s: %m", path) : 0;
}

int output_open(Output *output, const char *path, Error *error)
{
    return output_open_as(output, path, OUTPUT_OTHER, error);
}

int output_commit(Output *output, Error *error)
{
    if (fflush(output->stream) != 0 || ferror(output->stream))
        return error_set_errno(error, "cannot write %s: %m", output->path);
    if (!output->temporary)
        return 0;

    /* A network file system may report a full disk no sooner than this. */
    if (fsync(fileno(output->stream)) < 0 && errno != EINVAL)
        return error_set_errno(error, "cannot write %s: %m", output->path);

    /* The profiled command can have made a file of that name since the output was opened. */
    int r = check_kind(output->path, output->kind, error);
    if (r < 0)
        return r;

    if (rename(output->temporary, output->path) < 0)
        return error_set_errno(error, "cannot write %s: %m", output->path);

    free(TAKE_PTR(output->temporary));
    return 0;
}

void output_close(Output *output)
{
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
    free(output->path);
    *output = (Output){};
}

int output_check(const char *path, OutputKind kind, Error *error)
{
    _cleanup_(output_close) Output output = {};
    struct stat status;

    /* Opening and closing a pipe would end its reader's input. */
    if (path && stat(path, &status) == 0 && S_ISFIFO(status.st_mode))
        return access(path, W_OK) < 0 ? error_set_errno(error, "cannot write %s: %m", path) : 0;
    return output_open_as(&output, path, kind, error);
}

static bool is_replaced(const char *path)
{
    return !is_standard_output(path) && !output_is_written_in_place(path);
}

void output_remove(const char *path, OutputKind kind)
{
    Error ignored;

    if (!is_replaced(path) || check_kind(path, kind, &ignored) < 0)
        return;

    _cleanup_free_ char *target = follow_links(path);
    unlink(target);
}

bool outputs_collide(const char *path, const char *other)
{
    if (!is_replaced(path) || !is_replaced(other))
        return false;

    _cleanup_free_ char *first = follow_links(path), *first_directory = directory_of(first);
    _cleanup_free_ char *second = follow_links(other), *second_directory = directory_of(second);
    return streq(basename(first), basename(second)) &&
           is_same_file(first_directory, second_directory);
}
