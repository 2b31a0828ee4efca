/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A signal that reaches profctl alone must be passed on to the command. One sent to the process
 * group, as Ctrl-C is, has reached the command already. Nothing in a signal tells the two apart, so
 * a sentinel process sits in the group: if it got the signal too, so did the command.
 *
 * When the command stops, profctl stops, so that the shell prints its prompt. Someone may then
 * continue or kill the command by its own pid, and it is the sentinel that wakes profctl.
 *
 * A program such as timeout(1) or a shell makes itself the leader of a process group. Where profctl
 * leads its group, the command would have led it in a plain run, and that call would have changed
 * nothing. So the new group then gets the old one's signals, and its terminal. */
#include "client/control/signal-relay.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/base/io.h"

/* A request to the sentinel is one byte: a signal's number, or one of these. */
#define REQUEST_WATCH 0
#define REQUEST_UNWATCH UINT8_MAX

#define WATCH_INTERVAL_MSEC 50
/* Nothing reports a change of group, so with a terminal to hand over, we look this often. */
#define GROUP_CHECK_NSEC 100000000

/* The stop signals that can be caught. */
static const int stop_signals[] = { SIGTSTP, SIGTTIN, SIGTTOU };

pid_t fork_with_socket(int *ret_socket)
{
    int pair[2];

    *ret_socket = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return -1;

    pid_t pid = fork();
    if (pid >= 0)
        *ret_socket = TAKE_FD(pair[pid == 0]);
    closep(&pair[0]);
    closep(&pair[1]);
    return pid;
}

/* The file reads "PID (NAME) STATE ...". Nothing is allocated, as our parent may have had threads.
 */
static bool is_stopped(pid_t pid)
{
    char path[32], text[128] = {};

    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *end = fd >= 0 && read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    return end && startswith(end, ") T");
}

static bool take_pending(int number, pid_t parent)
{
    siginfo_t info;
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, number);
    if (sigtimedwait(&set, &info, &(struct timespec){}) != number)
        return false;
    return info.si_code != SI_USER || info.si_pid != parent;
}

/* Answers each request with one byte. For a signal, that says whether it was pending. */
static _Noreturn void run_sentinel(int socket, pid_t parent, pid_t command)
{
    prctl(PR_SET_NAME, "signal-sentinel");
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);

    for (uint8_t request; read(STDIN_FILENO, &request, 1) == 1;) {
        bool is_signal = request != REQUEST_WATCH && request != REQUEST_UNWATCH;
        uint8_t answer = is_signal && take_pending(request, parent);

        send(STDIN_FILENO, &answer, 1, MSG_NOSIGNAL);

        /* A SIGCONT that comes before the parent has stopped is lost, so it is repeated. */
        while (request == REQUEST_WATCH &&
               poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, WATCH_INTERVAL_MSEC) == 0)
            if (!is_stopped(command))
                kill(parent, SIGCONT);
    }
    _exit(EXIT_SUCCESS);
}

/* Returns the answer, or -1 if there is no sentinel. */
static int ask_sentinel(const Relay *relay, int request)
{
    struct pollfd reply = { relay->socket, POLLIN, 0 };
    uint8_t answer;

    if (send(relay->socket, &(uint8_t){ request }, 1, MSG_NOSIGNAL) != 1)
        return -1;

    /* A SIGSTOP for the group stops the sentinel too, and a SIGCONT for us alone leaves it so. */
    while (poll(&reply, 1, WATCH_INTERVAL_MSEC) == 0) {
        siginfo_t change = {};

        if (waitid(P_PID, relay->sentinel, &change, WSTOPPED | WNOHANG) == 0 && change.si_pid)
            kill(relay->sentinel, SIGCONT);
    }
    return read(relay->socket, &answer, 1) == 1 ? answer : -1;
}

static bool is_pipe(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode);
}

bool relay_is_whole_job(void)
{
    return getpgrp() == getpid() && !is_pipe(STDIN_FILENO) && !is_pipe(STDOUT_FILENO) &&
           !is_pipe(STDERR_FILENO);
}

static bool command_has_own_group(const Relay *relay)
{
    return getpgrp() == getpid() && getpgid(relay->command) == relay->command;
}

/* Returns whether it did. */
static bool hand_over_terminal(const Relay *relay)
{
    return relay->terminal >= 0 && command_has_own_group(relay) &&
           tcgetpgrp(relay->terminal) == getpgrp() &&
           tcsetpgrp(relay->terminal, relay->command) == 0;
}

void relay_start(Relay *relay, pid_t command, bool is_whole_job)
{
    pid_t parent = getpid();
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);

    *relay = (Relay){ .command = command, .terminal = -1 };
    if (is_whole_job)
        relay->terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    relay->sentinel = fork_with_socket(&relay->socket);
    if (relay->sentinel == 0)
        run_sentinel(relay->socket, parent, command);
}

/* The kernel discards a pending SIGCONT when a stop signal is sent, and the reverse. So the
 * sentinel may have lost the group's copy of the signal that was just passed on, which has now
 * undone a later one, or it may hold one that profctl has lost. Once it has dropped the opposite
 * signals, any that profctl still has is passed on too, and the later signal prevails. */
static void drop_opposite_signals(const Relay *relay, int number)
{
    ARRAY_FOREACH(stop, stop_signals)
        if (number == SIGCONT)
            ask_sentinel(relay, *stop);
        else if (number == *stop)
            ask_sentinel(relay, SIGCONT);
}

static void pass_on(Relay *relay, const siginfo_t *info)
{
    int number = info->si_signo;
    bool is_ours =
        info->si_code == SI_USER && (info->si_pid == getpid() || info->si_pid == relay->sentinel);

    if (number == SIGCHLD && info->si_code > 0)
        return;

    if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT)
        relay->was_asked_to_end = true;

    /* The kernel signals a group's newest process first, so the sentinel has it before we do. */
    bool is_for_group = ask_sentinel(relay, number) > 0;
    if (is_ours || (is_for_group && !command_has_own_group(relay)))
        return;

    /* A shell's fg has given the terminal to our group. */
    if (number == SIGCONT)
        hand_over_terminal(relay);

    if (is_for_group) {
        killpg(relay->command, number);
        return;
    }

    if (info->si_code == SI_QUEUE)
        sigqueue(relay->command, number, info->si_value);
    else
        kill(relay->command, number);
    drop_opposite_signals(relay, number);
}

void signal_self(int number)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, NULL);
}

static bool is_pending(int number)
{
    sigset_t set;

    return sigpending(&set) == 0 && sigismember(&set, number) > 0;
}

static bool is_stop_pending(void)
{
    ARRAY_FOREACH(stop, stop_signals)
        if (is_pending(*stop))
            return true;
    return false;
}

static void stop_with_command(const Relay *relay, int number)
{
    if (ask_sentinel(relay, REQUEST_WATCH) < 0)
        return;

    /* Stopping would discard a SIGCONT that has yet to be passed on. No system call checks and
     * stops in one step, so one that is sent to profctl alone between the two is still lost. */
    if (!is_pending(SIGCONT))
        signal_self(number);
    ask_sentinel(relay, REQUEST_UNWATCH);

    /* A new stop signal has discarded the SIGCONT that woke profctl. */
    if (is_stop_pending()) {
        kill(relay->command, SIGCONT);
        drop_opposite_signals(relay, SIGCONT);
    }
}

int relay_until_exit(Relay *relay, struct rusage *ret_usage)
{
    const struct timespec interval = { .tv_nsec = GROUP_CHECK_NSEC };
    siginfo_t info;
    sigset_t all;
    int status = 0;

    sigfillset(&all);
    for (;;) {
        /* The signal that stopped the command is dealt with before we stop in turn. */
        while (sigtimedwait(&all, &info, &(struct timespec){}) > 0)
            pass_on(relay, &info);

        /* Some of the new group may have tried the terminal already, and been stopped for it. */
        if (hand_over_terminal(relay))
            killpg(relay->command, SIGCONT);

        pid_t changed = wait4(relay->command, &status, WNOHANG | WUNTRACED, ret_usage);
        if (changed > 0 && WIFSTOPPED(status))
            stop_with_command(relay, WSTOPSIG(status));
        else if (changed != 0)
            break;
        else if (sigtimedwait(&all, &info, relay->terminal >= 0 ? &interval : NULL) > 0)
            pass_on(relay, &info);
    }

    if (relay->terminal >= 0 && tcgetpgrp(relay->terminal) == relay->command)
        tcsetpgrp(relay->terminal, getpgrp());
    closep(&relay->terminal);
    closep(&relay->socket);
    if (relay->sentinel > 0) {
        kill(relay->sentinel, SIGKILL);
        waitpid(relay->sentinel, NULL, 0);
    }
    return status;
}
