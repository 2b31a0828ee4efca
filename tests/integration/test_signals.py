# SPDX-License-Identifier: LGPL-2.1-or-later
"""`profctl record` passes signals and job control between its caller and the command."""
import contextlib
import ctypes
import os
import pty
import signal

import pytest

from harness import PATIENCE, children_named, process_state, process_status, wait_until

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207


def await_no_pending_signal(pid):
    wait_until(lambda: int(process_status(pid)["ShdPnd"][0], 16) == 0 and
               process_state(pid)[0] == "S")


def sentinel_of(client):
    (pid,) = wait_until(lambda: children_named(client.pid, "signal-sentinel"))
    return pid


@contextlib.contextmanager
def held(pid):
    """Keeps a process from running, as a busy machine may. SIGCONT does not release it."""
    def ptrace(request):
        libc = ctypes.CDLL(None, use_errno=True)
        assert libc.ptrace(request, pid, None, None) == 0, os.strerror(ctypes.get_errno())

    ptrace(PTRACE_SEIZE)
    ptrace(PTRACE_INTERRUPT)
    os.waitpid(pid, 0)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_command_once(user, send, number):
    client = user.spawn("profctl", "record", "guards", "count_signals", ready=True)
    send(client.pid, number)
    assert (client.communicate()[0], client.returncode) == ("1\n", 0)
    assert user.json("show")["samples"] >= user.bounds().fewest_samples(0.3)


def test_ctrl_c_on_a_terminal_reaches_the_command_once(user):
    master, slave = pty.openpty()
    client = user.spawn("setsid", "--ctty", "profctl", "record", "guards", "count_signals",
                        stdin=slave, ready=True, start_new_session=False)
    os.write(master, b"\x03")
    assert client.communicate()[0] == "1\n"
    assert user.json("show")["state"] == "done"


# Prints the number of each signal that it gets, and ends at SIGUSR2.
PRINT_SIGNALS = """
import signal
every = signal.valid_signals()
signal.pthread_sigmask(signal.SIG_BLOCK, every)
print("ready", flush=True)
while (number := signal.sigwait(every)) != signal.SIGUSR2:
    print(int(number), flush=True)
"""


def start_printing_signals(user):
    client = user.spawn("profctl", "record", "/usr/bin/python3", "-c", PRINT_SIGNALS, ready=True)
    return client, sentinel_of(client)


def signals_so_far(client):
    """Those that the command has printed once profctl has dealt with all that it was sent."""
    os.kill(client.pid, signal.SIGRTMAX)
    return list(iter(lambda: int(client.stdout.readline()), signal.SIGRTMAX))


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_every_signal_that_can_be_caught_reaches_the_command(user, send):
    client, sentinel = start_printing_signals(user)
    # Each pass would read a second copy of a signal in place of the next one.
    for number in sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGUSR2}):
        send(client.pid, number)
        assert client.stdout.readline() == f"{int(number)}\n"
        await_no_pending_signal(sentinel)
        await_no_pending_signal(client.pid)
    send(client.pid, signal.SIGUSR2)
    assert (client.communicate()[0], client.returncode) == ("", 0)
    assert user.json("show")["state"] == "done"


# The kernel discards a pending signal of one of these pairs when the other is sent.
OPPOSITES = [pair for stop in (signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU)
             for pair in ((stop, signal.SIGCONT), (signal.SIGCONT, stop))]


@pytest.mark.parametrize("first, second", OPPOSITES)
@pytest.mark.parametrize("send_first", [os.kill, os.killpg])
def test_the_later_of_stop_and_continue_reaches_the_command_last(user, send_first, first, second):
    client, sentinel = start_printing_signals(user)
    with held(sentinel):
        send_first(client.pid, first)
        await_no_pending_signal(client.pid)
        os.killpg(client.pid, second)
    assert signals_so_far(client)[-1] == second


@pytest.mark.parametrize("first, second", OPPOSITES)
def test_a_discarded_signal_for_the_group_hides_no_later_one(user, first, second):
    client, _ = start_printing_signals(user)
    with held(client.pid):
        os.killpg(client.pid, first)
        os.kill(client.pid, second)
    assert signals_so_far(client)[-1] == second
    os.kill(client.pid, first)
    assert signals_so_far(client) == [first]


def start_job(user, script):
    """In a process group of its own, as a shell starts one. Returns it and its command's pid."""
    client = user.spawn("profctl", "record", "sh", "-c", "echo $$; " + script,
                        start_new_session=False, process_group=0)
    return client, int(client.stdout.readline())


def await_stop(client):
    """Returns the signal that a shell would report."""
    def stopped():
        return os.waitid(os.P_PID, client.pid, os.WSTOPPED | os.WNOHANG)
    return wait_until(stopped).si_status


@pytest.mark.parametrize("resume", ["group", "profctl", "command"])
def test_a_command_that_stops_itself_stops_the_job(user, resume):
    client, command = start_job(user, "kill -STOP $$; kill -TSTP $$; exit 3")
    for number in signal.SIGSTOP, signal.SIGTSTP:
        wait_until(lambda: process_state(command)[0] == "T")
        if resume != "command" or number == signal.SIGSTOP:
            assert await_stop(client) == number
        os.kill({"group": -client.pid, "profctl": client.pid, "command": command}[resume],
                signal.SIGCONT)
    assert client.wait() == 3 and user.json("show")["exitStatus"] == 3


@pytest.mark.parametrize("send, number", [
    (os.kill, signal.SIGTSTP), (os.killpg, signal.SIGTSTP), (os.killpg, signal.SIGSTOP)])
def test_a_job_is_stopped_and_continued_as_a_whole(user, send, number):
    client, command = start_job(user, "read go; exit 3")
    send(client.pid, number)
    assert await_stop(client) == number
    wait_until(lambda: process_state(command)[0] == "T")
    os.kill(client.pid, signal.SIGCONT)
    client.communicate("\n")
    assert client.returncode == 3


@pytest.mark.parametrize("number", [signal.SIGTSTP, signal.SIGSTOP])
def test_a_job_is_continued_while_profctl_is_about_to_stop(user, number):
    def sleeps():
        return int(process_status(client.pid)["voluntary_ctxt_switches"][0])

    client, command = start_job(user, "read go; exit 3")
    with held(sentinel_of(client)):
        os.kill(command, number)
        wait_until(lambda: process_state(command)[0] == "T")
        # Only its wait for the sentinel's answer wakes profctl again and again.
        before = sleeps()
        wait_until(lambda: sleeps() >= before + 3)
        os.kill(client.pid, signal.SIGCONT)
    wait_until(lambda: process_state(command)[0] != "T")
    client.communicate("\n")
    assert client.returncode == 3


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_job_that_is_continued_and_stopped_at_once_reports_the_stop(user, send):
    client, command = start_job(user, "read go; exit 3")
    os.kill(command, signal.SIGSTOP)
    await_stop(client)
    with held(client.pid):
        send(client.pid, signal.SIGCONT)
        send(client.pid, signal.SIGTSTP)
    assert await_stop(client) == signal.SIGTSTP
    send(client.pid, signal.SIGCONT)
    client.communicate("\n")
    assert client.returncode == 3


def test_a_command_that_makes_its_own_group_gets_the_jobs_signals(user):
    client = user.spawn("profctl", "record", "timeout", 600, "sh", "-c", "echo ready; exec cat",
                        ready=True)
    os.killpg(client.pid, signal.SIGTERM)
    assert client.wait(PATIENCE) in (-signal.SIGTERM, 128 + signal.SIGTERM)


def test_a_command_that_makes_its_own_group_can_read_the_terminal(user):
    master, slave = pty.openpty()
    client = user.spawn("setsid", "--ctty", "profctl", "record", "timeout", 600, "sh", "-c",
                        "read status; exit $status", stdin=slave, stdout=slave, stderr=slave,
                        start_new_session=False)
    os.write(master, b"7\n")
    assert client.wait(PATIENCE) == 7


def test_a_stopped_command_that_is_killed_ends_the_job(user):
    client, command = start_job(user, "kill -STOP $$")
    await_stop(client)
    os.kill(command, signal.SIGKILL)
    assert client.wait() == -signal.SIGKILL
