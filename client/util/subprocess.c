/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/util/subprocess.h"

#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "common/base/io.h"

#define LAST_LINE_BYTES 300

static void redirect(posix_spawn_file_actions_t *actions, int fd, int target)
{
    if (fd >= 0)
        posix_spawn_file_actions_adddup2(actions, fd, target);
    else
        posix_spawn_file_actions_addopen(actions, target, "/dev/null", O_RDWR, 0);
}

/* profctl may ignore or block signals for its own sake, which a child must not inherit. */
static void set_attributes(posix_spawnattr_t *attributes, short flags)
{
    sigset_t signals;

    sigemptyset(&signals);
    posix_spawnattr_setsigmask(attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    posix_spawnattr_setsigdefault(attributes, &signals);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | flags);
}

static int spawn(const Words *command, int output_fd, int error_fd, short flags, pid_t *ret)
{
    _cleanup_free_ char **argv = must_calloc(command->n + 1, sizeof *argv);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;

    memcpy(argv, command->items, command->n * sizeof *argv);
    /* If SIGCHLD is ignored, no exit status comes back. */
    signal(SIGCHLD, SIG_DFL);

    posix_spawn_file_actions_init(&actions);
    redirect(&actions, output_fd, STDOUT_FILENO);
    redirect(&actions, error_fd, STDERR_FILENO);
    redirect(&actions, -1, STDIN_FILENO);
    posix_spawnattr_init(&attributes);
    set_attributes(&attributes, flags);

    int r = posix_spawnp(ret, argv[0], &actions, &attributes, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return -r;
}

int subprocess_start(const Words *command, int output_fd, int error_fd, pid_t *ret)
{
    return spawn(command, output_fd, error_fd, 0, ret);
}

int subprocess_detach(const Words *command)
{
    return spawn(command, -1, -1, POSIX_SPAWN_SETSID, NULL);
}

int subprocess_run(const Words *command, int fd)
{
    int status;
    pid_t pid;

    int r = subprocess_start(command, fd, fd, &pid);
    if (r < 0)
        return r;
    return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ? negative_errno() : status;
}

int subprocess_capture(const Words *command, char **ret)
{
    _cleanup_close_ int fd = memfd_create("output", MFD_CLOEXEC);

    int status = fd < 0 ? negative_errno() : subprocess_run(command, fd);
    if (status < 0)
        return status;

    lseek(fd, 0, SEEK_SET);
    int r = read_all(fd, ret, NULL);
    return r < 0 ? r : status;
}

char *read_last_line(int fd)
{
    char text[LAST_LINE_BYTES + 1] = {};
    off_t size = lseek(fd, 0, SEEK_END);
    ssize_t n = pread(fd, text, LAST_LINE_BYTES, MAX(size - LAST_LINE_BYTES, 0));

    while (n > 0 && text[n - 1] == '\n')
        text[--n] = '\0';

    const char *line_end = strrchr(text, '\n');
    return must_strdup(line_end ? line_end + 1 : text);
}

ShortText format_wait_status(int wait_status)
{
    ShortText result;

    if (WIFSIGNALED(wait_status))
        snprintf(result.text, sizeof result.text, "was killed by SIG%s",
                 sigabbrev_np(WTERMSIG(wait_status)) ?: "RT");
    else
        snprintf(result.text, sizeof result.text, "exited with %d", WEXITSTATUS(wait_status));
    return result;
}
