/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/control/launch.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "client/control/signal-relay.h"
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/credentials.h"
#include "common/base/io.h"
#include "common/base/log.h"

#define EXIT_NOT_EXECUTABLE 126
#define EXIT_NOT_FOUND 127

/* execvp fails with EACCES for any name if one directory in PATH is closed to us. */
static bool is_in_path(const char *name)
{
    _cleanup_free_ char *path = must_strdup(getenv("PATH") ?: "/bin:/usr/bin");

    for (char *rest = path, *directory; (directory = strsep(&rest, ":"));) {
        _cleanup_free_ char *file = must_asprintf("%s/%s", *directory ? directory : ".", name);
        if (access(file, F_OK) == 0)
            return true;
    }
    return false;
}

/* How we found the signals, which is how each command gets them. */
static struct {
    bool is_known;
    sigset_t mask;
    sighandler_t child, pipe, file_size;
} inherited;

static void take_over_signals(void)
{
    if (TAKE_VALUE(inherited.is_known, true))
        return;

    sigprocmask(SIG_BLOCK, NULL, &inherited.mask);

    /* If it is ignored, no exit status comes back. */
    inherited.child = signal(SIGCHLD, SIG_DFL);

    /* A closed stderr, or a limit on file size, must not change the exit status. */
    inherited.pipe = signal(SIGPIPE, SIG_IGN);
    inherited.file_size = signal(SIGXFSZ, SIG_IGN);
}

/* Returns only if the command cannot be run, with the cause. */
static int execute(const Words *command)
{
    _cleanup_free_ char **argv = must_calloc(command->n + 1, sizeof *argv);

    memcpy(argv, command->items, command->n * sizeof *argv);
    signal(SIGCHLD, inherited.child);
    signal(SIGPIPE, inherited.pipe);
    signal(SIGXFSZ, inherited.file_size);
    sigprocmask(SIG_SETMASK, &inherited.mask, NULL);
    execvp(argv[0], argv);

    int code = negative_errno();
    return code == -EACCES && !strchr(argv[0], '/') && !is_in_path(argv[0]) ? -ENOENT : code;
}

static int exit_status_of_exec_error(int code)
{
    return code == -ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
}

static void log_exec_error(const Words *command, int code)
{
    _cleanup_free_ char *name = mask_credentials(command->items[0]);

    log_error("cannot run %s: %s", name, strerror(-code));
}

static _Noreturn void run_child(int gate, const Words *command)
{
    char go;

    if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) != 1)
        _exit(EXIT_CANNOT_PROFILE);

    int code = execute(command);
    send(gate, &code, sizeof code, MSG_NOSIGNAL);
    _exit(exit_status_of_exec_error(code));
}

int launch_prepare(Launch *launch, const Words *command, const char *preload)
{
    take_over_signals();

    *launch = (Launch){ .is_whole_job = relay_is_whole_job() };
    launch->pid = fork_with_socket(&launch->gate);
    if (launch->pid == 0 && preload && setenv("LD_PRELOAD", preload, true) < 0)
        out_of_memory();
    if (launch->pid == 0)
        run_child(launch->gate, command);
    return launch->pid < 0 ? negative_errno() : 0;
}

int launch_in_place(const Words *command)
{
    take_over_signals();

    int code = execute(command);
    log_exec_error(command, code);
    return exit_status_of_exec_error(code);
}

void launch_cancel(Launch *launch)
{
    closep(&launch->gate);
    waitpid(launch->pid, NULL, 0);
}

int launch_run(Launch *launch, const Words *command)
{
    struct rusage usage = {};
    Relay relay;

    relay_start(&relay, launch->pid, launch->is_whole_job);

    uint64_t start = monotonic_nsec();
    send(launch->gate, "", 1, MSG_NOSIGNAL);
    int status = relay_until_exit(&relay, &usage);

    launch->usec = (monotonic_nsec() - start) / NSEC_PER_USEC;
    launch->cpu_usec = rusage_cpu_usec(&usage);
    launch->was_interrupted = relay.was_asked_to_end || WIFSIGNALED(status);

    if (recv(launch->gate, &launch->exec_error, sizeof launch->exec_error, MSG_DONTWAIT) > 0)
        log_exec_error(command, launch->exec_error);
    closep(&launch->gate);
    return status;
}

int launch_exit_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

void launch_repeat_signal(int wait_status)
{
    if (!WIFSIGNALED(wait_status))
        return;

    /* Our core would overwrite the command's. */
    prctl(PR_SET_DUMPABLE, 0);
    signal_self(WTERMSIG(wait_status));
}
