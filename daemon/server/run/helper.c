/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "daemon/server/run/helper.h"

#include <libgen.h>
#include <signal.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/process.h"

/* A helper that floods its socket must not hold up the loop. */
#define MESSAGES_AT_ONCE 512

struct Helper {
    HelperSpec spec;
    pid_t pid;
    int pidfd, socket;
    struct event *exit_event, *message_event;
    bool was_killed;
    LIST_ENTRY(Helper) link;
};

/* Every child that has not been reaped, whether it has been dropped or not. */
static LIST_HEAD(, Helper) helpers;

int helper_open_program(const char *name, Error *error)
{
    _cleanup_free_ char *self = realpath("/proc/self/exe", NULL);
    _cleanup_free_ char *beside = must_asprintf("%s/%s", self ? dirname(self) : HELPER_DIR, name);
    _cleanup_free_ char *installed = must_asprintf("%s/%s", HELPER_DIR, name);

    int fd = open(beside, O_PATH | O_CLOEXEC);
    if (fd < 0)
        fd = open(installed, O_PATH | O_CLOEXEC);
    return fd >= 0 ? fd : error_set_errno(error, "cannot open %s or %s: %m", beside, installed);
}

static _Noreturn void become_helper(const HelperSpec *spec, int socket, int job_fd)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    int sources[FD_FIRST_FREE + 1] = {
        [STDIN_FILENO] = null,
        [STDOUT_FILENO] = null,
        [STDERR_FILENO] = STDERR_FILENO,
        [FD_CONTROL] = socket,
        [FD_JOB] = job_fd,
        [FD_INFO] = spec->info_fd,
        [FD_STREAM] = spec->stream_fd,
        [FD_EMULATOR] = spec->emulator_fd,
        [FD_OPENER] = spec->opener_fd,
        [FD_CGROUP] = spec->cgroup_fd,
        [FD_ARENA] = spec->arena_fd,
        [FD_COLLECTOR] = spec->collector_fd,
        [FD_RUNTIMES] = spec->runtimes_fd,
        [FD_FIRST_FREE] = spec->program_fd,
    };

    /* Its own session, so that a Ctrl-C meant for profd does not reach it. */
    bool ok =
        setsid() >= 0 && (spec->directory_fd > 0 ? fchdir(spec->directory_fd) : chdir("/")) == 0;

    ARRAY_FOREACH(source, sources)
        *source = fcntl(*source > 0 ? *source : null, F_DUPFD_CLOEXEC, FD_FIRST_FREE);
    for (int fd = 0; fd < FD_FIRST_FREE; fd++)
        ok = ok && dup2(sources[fd], fd) == fd;

    if (ok)
        fexecve(sources[FD_FIRST_FREE], (char *[]){ (char *)spec->name, NULL }, (char *[]){ NULL });
    log_error("cannot run %s: %m", spec->name);
    _exit(EXIT_FAILURE);
}

static void take_messages(int fd, short what, void *userdata)
{
    Helper *helper = userdata;
    int r = 1;

    for (int i = 0; i < MESSAGES_AT_ONCE && r > 0; i++)
        r = helper->spec.on_message ? helper->spec.on_message(helper->socket, helper->spec.userdata)
                                    : 0;
    if (r <= 0 && r != -EAGAIN)
        event_del(helper->message_event);
}

static void helper_free(Helper *helper)
{
    LIST_REMOVE(helper, link);
    event_free(helper->message_event);
    event_free(helper->exit_event);
    close(helper->socket);
    close(helper->pidfd);
    free(helper);
}

void helpers_done(void)
{
    while (!LIST_EMPTY(&helpers))
        helper_free(LIST_FIRST(&helpers));
}

static void reap(int fd, short what, void *userdata)
{
    Helper *helper = userdata;
    int status = 0;

    take_messages(helper->socket, EV_READ, helper);
    waitpid(helper->pid, &status, 0);
    if (WIFSIGNALED(status) && !helper->was_killed)
        log_warning("%s %d ended on a signal: %s", helper->spec.name, helper->pid,
                    strsignal(WTERMSIG(status)));
    log_debug("%s %d has ended, with wait status %d", helper->spec.name, helper->pid, status);

    HelperSpec spec = helper->spec;
    helper_free(helper);
    if (spec.on_exit)
        spec.on_exit(status == 0, spec.userdata);
}

int helper_spawn(const HelperSpec *spec, pid_t *ret_pid)
{
    size_t job_size = sizeof(Job) + spec->job->n_groups * sizeof(gid_t);
    _cleanup_close_ int job_fd = sealed_file_create("job", spec->job, job_size);
    int pair[2];

    if (job_fd < 0)
        return job_fd;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return negative_errno();

    _cleanup_close_ int ours = pair[0], theirs = pair[1];
    pid_t pid = fork();
    if (pid < 0)
        return negative_errno();
    if (pid == 0)
        become_helper(spec, theirs, job_fd);

    *ret_pid = pid;
    return TAKE_FD(ours);
}

int helper_start(struct event_base *base, const HelperSpec *spec, Helper **ret)
{
    pid_t pid = 0;

    _cleanup_close_ int ours = helper_spawn(spec, &pid);
    if (ours < 0)
        return ours;

    int pidfd = open_pidfd(pid);
    if (pidfd < 0) {
        int r = negative_errno();
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
        return r;
    }

    Helper *helper = NEW(Helper);
    *helper = (Helper){ .spec = *spec, .pid = pid, .pidfd = pidfd, .socket = TAKE_FD(ours) };
    helper->exit_event = MUST(event_new(base, pidfd, EV_READ, reap, helper));
    helper->message_event =
        MUST(event_new(base, helper->socket, EV_READ | EV_PERSIST, take_messages, helper));
    event_add(helper->exit_event, NULL);
    event_add(helper->message_event, NULL);
    LIST_INSERT_HEAD(&helpers, helper, link);
    log_debug("%s %d has started", spec->name, pid);
    *ret = helper;
    return 0;
}

int helper_send(Helper *helper, const void *message, size_t size, int pass_fd)
{
    return helper ? message_send(helper->socket, message, size, pass_fd) : -EPIPE;
}

void helper_hang_up(Helper *helper)
{
    if (helper)
        shutdown(helper->socket, SHUT_WR);
}

void helper_kill(Helper *helper)
{
    if (helper) {
        helper->was_killed = true;
        kill(helper->pid, SIGKILL);
    }
}

/* "SIZE RESIDENT SHARED ...", in pages. */
uint64_t helper_private_bytes(const Helper *helper)
{
    _cleanup_free_ char *path = helper ? must_asprintf("/proc/%d/statm", helper->pid) : NULL,
                        *text = NULL;

    if (!helper || read_file_at(AT_FDCWD, path, &text) < 0)
        return 0;

    char *at = strchrnul(text, ' ');
    uint64_t resident = strtoull(at, &at, 10), shared = strtoull(at, NULL, 10);
    return (resident - MIN(resident, shared)) * (uint64_t)getpagesize();
}

uint64_t helper_cpu_nsec(const Helper *helper)
{
    clockid_t clock;

    return helper && clock_getcpuclockid(helper->pid, &clock) == 0 ? clock_nsec(clock) : 0;
}

void helper_drop(Helper *helper)
{
    if (helper) {
        helper->spec.on_message = NULL;
        helper->spec.on_exit = NULL;
        helper_kill(helper);
    }
}
