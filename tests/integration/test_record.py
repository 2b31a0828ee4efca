"""`profctl record` leaves the command as it would be without it."""
import json
import os
import pathlib
import pty
import signal

import pytest

from harness import wait_until


def test_stdio_and_exit_status_are_the_commands(user):
    result = user.ctl("record", "sh", "-c", "cat; echo oops >&2; exit 7", input="text", status=7)
    assert result.stdout == "text"
    assert result.stderr.startswith("oops\nprofctl: recording ")
    assert user.json("show")["exitStatus"] == 7


def test_the_command_inherits_nothing_extra(user):
    script = "ls /proc/$$/fd; grep -E '^Sig(Blk|Ign)' /proc/self/status; env; umask"
    outer = ["sh", "-c", 'trap "" HUP; exec "$@" 7</dev/null', "sh"]
    assert (user.run(*outer, "profctl", "record", "sh", "-c", script).stdout ==
            user.run(*outer, "sh", "-c", script).stdout)


def test_a_pipe_ends_when_the_command_closes_it(user):
    client = user.spawn("profctl", "record", "sh", "-c", "exec >&-; read go")
    assert client.stdout.read() == "" and client.poll() is None


def test_a_closed_folder_in_path_does_not_hide_that_a_command_is_missing(user, new_user):
    user.run("sh", "-c", f"PATH={new_user().home}:$PATH profctl record no-such-command", status=127)


def test_closed_standard_descriptors_do_no_harm(user):
    user.run("sh", "-c", "profctl record -o saved sh -c 'exit 3' <&- >&- 2>&-", status=3)
    assert user.json("show", "saved")["exitStatus"] == 3


def test_a_fatal_signal_is_repeated(user):
    user.ctl("record", "sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1)
    assert user.json("show")["exitStatus"] == 128 + signal.SIGUSR1


@pytest.mark.parametrize("command, status", [("no-such-command", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run_leaves_no_recording(user, command, status):
    assert command in user.fails("record", "-o", "saved", command, status=status)
    assert user.json("list") == [] and not list(user.home.iterdir())


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_command_once(user, send, number):
    client = user.spawn("profctl", "record", "guards", "count_signals", ready=True)
    send(client.pid, number)
    assert (client.communicate()[0], client.returncode) == ("1\n", 0)
    assert user.json("show")["samples"] > 200


def test_ctrl_c_on_a_terminal_reaches_the_command_once(user):
    master, slave = pty.openpty()
    client = user.spawn("setsid", "--ctty", "profctl", "record", "guards", "count_signals",
                        stdin=slave, ready=True, start_new_session=False)
    os.write(master, b"\x03")
    assert client.communicate()[0] == "1\n"
    assert user.json("show")["state"] == "done"


def test_a_failed_start_runs_nothing_and_removes_stale_files(user):
    user.run("touch", "saved", "id")
    message = user.fails("--socket", "missing", "record", "-o", "saved", "--id-file", "id",
                         "touch", "ran", status=125)
    assert "cannot connect to profd at missing" in message
    assert not list(user.home.iterdir())


def test_an_unwritable_output_is_found_before_the_command_runs(user):
    for option in "-o", "--id-file":
        assert "/none/file" in user.fails("record", option, "/none/file", "echo", status=125)
    assert user.json("list") == []


def test_keep_going_runs_the_command_anyway(user):
    result = user.ctl("record", "--socket=missing", "--keep-going", "sh", "-c", "exit 4", status=4)
    assert "without a profile" in result.stderr


def test_the_id_file_is_there_when_the_command_starts(user):
    assert user.record("--id-file", "id", "cat", "id") == user.json("show")["id"] + "\n"


def test_duration_ends_the_sampling_and_not_the_command(user):
    assert user.record("--duration", "200ms", "-o", "saved", "sh", "-c",
                       "spin 0.7; echo end; exit 5", status=5) == "end\n"
    for info in user.json("show"), user.json("show", "saved"):
        assert (info["state"], info["exitStatus"]) == ("done", 5)
        assert 20 < info["samples"] < 230


def test_a_daemon_that_the_command_left_lives_on_in_its_old_cgroup(user):
    pid = int(user.record("sh", "-c", "sleep 60 >/dev/null 2>&1 & echo $!"))
    cgroup = pathlib.Path(f"/proc/{pid}/cgroup").read_text()
    os.kill(pid, signal.SIGKILL)
    assert cgroup == pathlib.Path("/proc/self/cgroup").read_text()


def test_nested_recordings_both_see_the_work(user):
    user.record("-o", "outer", "profctl", "record", "-o", "inner", "spin", "0.3")
    for name in "outer", "inner":
        assert user.rows(name)["spin"]["selfSamples"] > 250


def test_parallel_recordings_stay_apart(new_user, tools):
    users = [new_user() for _ in range(4)]
    for user in users:
        user.take(tools / "spin", f"p{user.uid}")
    for client in [user.spawn("profctl", "record", f"./p{user.uid}") for user in users]:
        assert client.wait() == 0
    for user in users:
        assert set(user.rows("--by", "process")) - {"[unattributed]"} == {f"p{user.uid}"}


def test_a_very_long_command_line_is_recorded(user):
    assert user.record("sh", "-c", "echo $#", "sh", *["\x01" * 10] * 20000) == "20000\n"
    assert user.json("show")["command"][-1] == "..."


def test_a_pid_is_recorded_until_ctrl_c(user):
    target = user.spawn("spin", "60")
    client = user.spawn("profctl", "record", "-g", "-p", target.pid, "-o", "saved")
    assert "Ctrl-C" in client.stderr.readline()
    wait_until(lambda: user.json("show")["samples"] > 100)
    client.send_signal(signal.SIGINT)
    assert client.wait() == 0 and target.poll() is None
    assert user.rows("-i", "saved")["spin"]["self"] > 0.9


def test_a_pid_is_recorded_while_a_command_runs(user):
    summary = user.ctl("record", "--json", "-p", user.spawn("spin", "60").pid, "sleep", 0.3).stderr
    assert json.loads(summary)["command"] == ["spin", "60"]
    assert list(user.rows("--by", "process")) == ["spin"]
