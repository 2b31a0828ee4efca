/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/bench/job.h"

#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "client/bench/descendants.h"
#include "client/util/subprocess.h"
#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/process.h"

/* How long a process that the command has left behind may run on. */
#define ORPHAN_SECONDS_MAX 30

static _Noreturn void fail(int error_fd, const char *reason)
{
    descendants_signal(getpid(), SIGKILL);
    dprintf(error_fd, "\n%s\n", reason);
    _exit(EXIT_FAILURE);
}

/* Closes STARTED_FD once the shell runs, and exits as a shell would after COMMAND. */
static _Noreturn void supervise(const char *command, int error_fd, int started_fd, pid_t parent)
{
    static const int awaited[] = { SIGCHLD, SIGALRM, SIGTERM, SIGINT, SIGHUP, SIGQUIT };
    int status = 0, result = 0;
    sigset_t signals;
    pid_t shell, pid;

    sigemptyset(&signals);
    ARRAY_FOREACH(number, awaited)
        sigaddset(&signals, *number);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent ||
        subprocess_start(WORDS_OF("/bin/sh", "-c", command), -1, error_fd, &shell) < 0)
        fail(error_fd, "cannot start /bin/sh");
    close(started_fd);

    for (;;) {
        while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
            if (pid != shell)
                continue;
            result = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
            alarm(ORPHAN_SECONDS_MAX);
        }
        if (pid < 0 || result != 0)
            break;

        int number = sigwaitinfo(&signals, NULL);
        if (number == SIGALRM)
            fail(error_fd, "it left a process running, whose time cannot be counted");
        if (number > 0 && number != SIGCHLD)
            fail(error_fd, "it was interrupted");
    }
    if (result != 0)
        descendants_signal(getpid(), SIGKILL);
    _exit(result);
}

int job_start(Job *job, const char *command, Error *error)
{
    _cleanup_close_ int error_fd = memfd_create("errors", MFD_CLOEXEC);
    pid_t parent = getpid();
    int started[2];

    /* If SIGCHLD is ignored, no exit status comes back. */
    signal(SIGCHLD, SIG_DFL);

    if (error_fd < 0 || pipe2(started, O_CLOEXEC) < 0)
        return error_set_errno(error, "cannot start a process: %m");

    _cleanup_close_ int read_fd = started[0], write_fd = started[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_set_errno(error, "cannot start a process: %m");
    if (pid == 0)
        supervise(command, error_fd, write_fd, parent);

    /* Until the shell exists, there is nothing to pause. */
    closep(&write_fd);
    TEMP_FAILURE_RETRY(read(read_fd, &(char){ 0 }, 1));

    *job = (Job){ command, pid, open_pidfd(pid), TAKE_FD(error_fd) };
    if (job->pidfd >= 0)
        return 0;

    int r = error_set_errno(error, "cannot watch a process: %m");
    job_cancel(job);
    return r;
}

bool job_await(const Job *job, int milliseconds)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ job->pidfd, POLLIN, 0 }, 1, milliseconds)) > 0;
}

void job_pause(const Job *job)
{
    descendants_signal(job->supervisor, SIGSTOP);
}

void job_resume(const Job *job)
{
    descendants_signal(job->supervisor, SIGCONT);
}

static int reap(Job *job, struct rusage *ret_usage)
{
    int status = 0;

    TEMP_FAILURE_RETRY(wait4(job->supervisor, &status, 0, ret_usage));
    job->supervisor = 0;
    closep(&job->pidfd);
    closep(&job->error_fd);
    return status;
}

int job_finish(Job *job, JobUsage *ret, Error *error)
{
    _cleanup_free_ char *message = read_last_line(job->error_fd);
    struct rusage usage = {};

    int status = reap(job, &usage);
    if (status != 0)
        return error_set(error, -ECANCELED, "'%s' %s%s%s", job->command,
                         format_wait_status(status).text, *message ? ": " : "", message);

    *ret = (JobUsage){ rusage_cpu_usec(&usage), usage.ru_oublock > 0 };
    return 0;
}

void job_cancel(Job *job)
{
    if (!job->supervisor)
        return;

    kill(job->supervisor, SIGTERM);
    reap(job, NULL);
}
