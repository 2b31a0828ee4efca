# SPDX-License-Identifier: LGPL-2.1-or-later
"""`profctl record` leaves the command as it would be without it."""
import fcntl
import json
import os
import pathlib
import signal
import subprocess

import pytest

import bounds
from harness import PATIENCE, freeze, process_state, wait_until
from outputs import page_payload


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


def test_a_lock_is_released_when_the_command_closes_it(user):
    with open(user.home / "lock", "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        client = user.spawn("profctl", "record", "bash", "-c",
                            f"exec {held.fileno()}>&-; echo ready; read go", ready=True,
                            pass_fds=[held.fileno()])
    subprocess.run(["flock", "--nonblock", user.home / "lock", "true"], check=True)
    assert client.poll() is None


def test_a_descriptor_that_the_output_names_is_kept(user):
    user.run("sh", "-c", "profctl record -o /dev/fd/7 true 7> saved")
    user.run("sh", "-c", "profctl record -o /dev/stdout true | cat > piped")
    user.run("sh", "-c", "ln -s /dev/stdout link; profctl record -o link true > linked")
    for name in "saved", "piped", "linked":
        assert user.json("show", name)["state"] == "done"


def files_of(user):
    return {path.name: path.read_bytes() for path in user.home.iterdir() if path.is_file()}


def test_a_failed_start_runs_nothing_and_removes_stale_files(user):
    user.record("-o", "saved", "--id-file", "id", "true")
    message = user.fails("--socket", "missing", "record", "-o", "saved", "--id-file", "id",
                         "touch", "ran", status=125)
    assert "cannot connect to profd at missing" in message
    assert not files_of(user)


@pytest.mark.parametrize("option", ["-o", "--id-file"])
def test_a_file_of_another_kind_is_neither_replaced_nor_removed(user, tools, option):
    user.take(tools / "spin", "program")
    user.run("sh", "-c", "echo notes > notes; ln -s notes link")
    before = files_of(user)
    for name in before:
        for more in [], ["-e", "nosuch"], ["--socket", "missing"]:
            assert name in user.fails("record", option, name, *more, "touch", "ran", status=125)
        user.record("--keep-going", option, name, "true")
    assert files_of(user) == before and user.json("list") == []


def test_counts_replace_no_program_and_no_recording(user, tools):
    user.take(tools / "spin", "program")
    user.record("-o", "saved", "true")
    user.run("sh", "-c", "echo notes > notes")
    before = files_of(user)
    for name in "program", "saved":
        assert name in user.fails("stat", "-o", name, "true", status=125)
    user.fails("stat", "-o", "notes", "-e", "nosuch", "true", status=2)
    user.fails("stat", "-o", "notes", "--socket", "missing", "true", status=125)
    for name in before:
        for obstacle in "--socket=missing", "--repeat=x":
            user.ctl("stat", "--keep-going", "-o", name, obstacle, "true")
    assert files_of(user) == before


def test_the_command_sees_no_temporary_file(user):
    for command in "record", "stat":
        assert user.ctl(command, "-o", command, "find", "-name", ".profctl*").stdout == ""
    assert set(files_of(user)) == {"record", "stat"}


def test_a_recording_that_is_write_protected_is_kept(user):
    user.record("-o", "saved", "true")
    user.run("chmod", "a-w", "saved")
    before = files_of(user)
    assert "Permission denied" in user.fails("record", "-o", "saved", "true", status=125)
    assert files_of(user) == before


def test_a_signal_ends_the_wait_for_a_pipes_reader(user):
    user.run("mkfifo", "pipe")
    client = user.spawn("profctl", "record", "-o", "pipe", "true")
    assert "recording" in client.stderr.readline()
    client.terminate()
    assert client.wait(PATIENCE) == -signal.SIGTERM


@pytest.mark.parametrize("slip, status", [
    (["-e", "nosuch", "true"], 2), (["-F", "x", "true"], 2), (["no-such-command"], 127),
    (["/etc/passwd"], 126), (["-p", 2**31 - 1], 125), (["--id-file", "/none/id", "true"], 125),
    (["--id-file", "./saved", "true"], 2), (["-a", "true"], 125), (["-p", 1], 125),
    (["--keep-going", "--socket", "missing", "no-such-command"], 127)])
def test_a_slip_on_the_command_line_keeps_the_earlier_recording(user, slip, status):
    user.record("-o", "saved", "true")
    before = files_of(user)
    user.fails("record", "-o", "saved", *slip, status=status)
    assert files_of(user) == before


def test_a_file_that_the_command_makes_is_not_replaced(user):
    result = user.ctl("record", "-o", "built", "sh", "-c", "echo result > built")
    assert "stays with profd" in result.stderr and files_of(user) == {"built": b"result\n"}
    assert user.json("show")["state"] == "done"


def test_a_link_is_followed_even_if_its_file_is_gone(user):
    user.run("ln", "-s", "saved", "link")
    user.record("-o", "link", "true")
    assert (user.home / "link").is_symlink() and user.json("show", "saved")["state"] == "done"


def test_an_unusable_output_is_found_before_the_command_runs(user, folder):
    sticky = folder / "sticky"
    sticky.mkdir()
    sticky.chmod(0o1777)
    (sticky / "roots").touch()
    user.run("ln", "-s", "loop", "loop")
    for option in "-o", "--id-file":
        for path in "/none/file", ".", "new/", "x" * 300, "loop", str(sticky / "roots"):
            assert path in user.fails("record", option, path, "echo", status=125)
    assert user.json("list") == []


@pytest.mark.parametrize("command", ["record", "stat"])
@pytest.mark.parametrize("obstacle", [
    ["--socket=missing"], ["--label", "a=" + "x" * 300], ["--label", "a=\udcff"], ["-e", "nosuch"],
    ["--duration", "soon"], ["-o", "/none/file"], ["-o", "-"], ["--no-such-option=1"], ["--all"]])
def test_keep_going_runs_the_command_whatever_is_wrong(user, command, obstacle):
    for options in ["--keep-going", *obstacle], [*obstacle, "--keep-going"]:
        result = user.ctl(command, *options, "sh", "-c", "echo built; exit 4", status=4)
        assert result.stdout == "built\n" and "without a profile" in result.stderr


def test_keep_going_runs_nothing_that_may_be_an_options_value(user):
    user.fails("record", "--keep-going", "--no-such-option", "echo", "echo", status=2)
    for options in (["record", "--keep-going", "--no-such-option"],
                    ["record", "--frq", "99", "-j", "any", "--keep-going"],
                    ["--socket", "", "record", "--keep-going"]):
        assert user.ctl(*options, "--", "echo", "built").stdout == "built\n"
    user.fails("record", "-F", "x", "echo", "--keep-going", status=2)


@pytest.mark.parametrize("obstacle", ["--socket=missing", "--event=nosuch", "--freq=x"])
def test_keep_going_leaves_no_earlier_files_to_be_taken_for_this_runs(user, obstacle):
    user.record("-o", "saved", "--id-file", "id", "true")
    user.record("--keep-going", obstacle, "-o", "saved", "--id-file", "id",
                "test", "!", "-e", "id")
    assert not files_of(user)


@pytest.mark.parametrize("command", ["record", "stat"])
def test_require_profile_fails_a_successful_command_whose_profile_is_not_saved(user, command):
    full = [command, "-o", "/dev/full"]
    assert "No space left" in user.ctl(*full, "true").stderr
    assert "--require-profile" in user.fails(*full, "--require-profile", "true", status=125)
    user.fails(*full, "--require-profile", "sh", "-c", "exit 3", status=3)
    user.ctl(command, "-o", "saved", "--require-profile", "true")
    for obstacle in "--socket=missing", "--duration=soon":
        assert user.ctl(command, "--keep-going", "--require-profile", obstacle, "echo", "built",
                        status=125).stdout == "built\n"


def test_require_profile_fails_if_the_recording_was_cut_short(user):
    client = user.spawn("profctl", "record", "--require-profile", "-o", "saved", "sh", "-c",
                        "echo ready; read go", ready=True)
    os.kill(user.daemon.helper("sampler", user), signal.SIGKILL)
    client.communicate("\n")
    assert client.returncode == 125 and user.json("show", "saved")["state"] == "interrupted"


def test_a_start_whose_client_has_been_killed_is_dropped(new_daemon, new_user, builds):
    admin = new_user(new_daemon("log_level = debug"), uid=0)
    freeze(admin.daemon.process.pid)
    client = admin.spawn("env", "PROFD_LOG_LEVEL=debug", "profctl", "record", "--cgroup",
                         builds.name)
    assert "calling Start" in client.stderr.readline()
    wait_until(lambda: process_state(client.pid)[0] == "S")
    client.kill()
    client.wait()
    admin.daemon.process.send_signal(signal.SIGCONT)
    wait_until(lambda: "Profiler.Start" in admin.daemon.log.read_text())
    assert admin.json("status")["running"] == 0 and admin.json("list") == []


def test_credentials_reach_no_file_no_export_and_no_log(new_daemon, new_user):
    user = new_user(new_daemon("log_level = debug"))
    # The shell puts the word together, so that only the child's command line has it.
    child = 'sh -c "echo ready; read go; spin 0.05; :" child --token=hunter$((1 + 1))'
    client = user.spawn("profctl", "record", "-o", "saved", "--label", "url=s://me:hunter2@host",
                        "sh", "-c", child + "; :", "parent", "--password", "hunter2", ready=True)
    wait_until(lambda: "child" in user.ctl("sql", "SELECT * FROM processes").stdout.replace(
        '" child', ""))
    printed = client.communicate("\n")[1]
    attached = user.start(user.spawn("sh", "-c", "echo ready; read go", "A_SECRET=hunter2",
                                     ready=True))
    user.ctl("stop", attached)
    user.connect().call("Start", {"pid": 1, "command": ["--token=hunter2"]})
    for name in "html", "sqlite":
        user.ctl("export", "saved", "--format", name, "-o", name)

    assert b"--token=***" in files_of(user)["sqlite"]
    assert user.json("show", attached)["command"][-1] == "A_SECRET=***"
    assert len(user.json("list", "--label", "url=s://me:***@host")) == 1
    assert user.json("list", "--label", "url=s://me:another@host") == []
    stored = [path.read_bytes() for path in user.daemon.state.rglob("*") if path.is_file()]
    page = page_payload((user.home / "html").read_text())
    assert b"--token=***" in page
    for data in (*stored, *files_of(user).values(), page, user.daemon.log.read_bytes(),
                 printed.encode()):
        assert b"hunter2" not in data


def test_the_id_file_is_there_when_the_command_starts(user):
    assert user.record("--id-file", "id", "cat", "id") == user.json("show")["id"] + "\n"


def test_duration_ends_the_sampling_and_not_the_command(user):
    assert user.record("--duration", "200ms", "-o", "saved", "sh", "-c",
                       "spin 0.7; echo end; exit 5", status=5) == "end\n"
    for info in user.json("show"), user.json("show", "saved"):
        assert (info["state"], info["exitStatus"]) == ("done", 5)
        assert info["endedUsec"] - info["startedUsec"] >= 200_000
        assert info["samples"] <= bounds.most_samples(0.2)


def test_a_daemon_that_the_command_left_lives_on_in_its_old_cgroup(user):
    pid = int(user.record("sh", "-c", "sleep 60 >/dev/null 2>&1 & echo $!"))
    cgroup = pathlib.Path(f"/proc/{pid}/cgroup").read_text()
    os.kill(pid, signal.SIGKILL)
    assert cgroup == pathlib.Path("/proc/self/cgroup").read_text()


def test_nested_recordings_both_see_the_work(user):
    user.record("-o", "outer", "profctl", "record", "-o", "inner", "spin", "0.3")
    for name in "outer", "inner":
        assert user.stacks(name).under("spin").total() >= user.bounds(name).fewest_samples(0.3)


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
    target = user.spawn("spin", "600")
    client = user.spawn("profctl", "record", "-g", "-p", target.pid, "-o", "saved")
    assert "Ctrl-C" in client.stderr.readline()
    wait_until(lambda: user.json("show")["samples"] > 100)
    client.send_signal(signal.SIGINT)
    assert client.wait() == 0 and target.poll() is None
    assert next(iter(user.rows("-i", "saved"))) == "spin"


def test_a_pid_is_recorded_while_a_command_runs(user):
    client = user.spawn("profctl", "record", "--json", "-p", user.spawn("spin", "600").pid, "cat")
    wait_until(lambda: any(info["samples"] for info in user.json("list")))
    assert json.loads(client.communicate("")[1])["command"] == ["spin", "600"]
    assert list(user.rows("--by", "process")) == ["spin"]


def test_a_process_that_sets_its_title_has_no_empty_words(user):
    title = "$0 = 'server *:6379' . chr(0) x 300; $| = 1; print qq(ready\\n); <STDIN>"
    recording = user.start(user.spawn("perl", "-e", title, *22 * ["argument"], ready=True))
    user.ctl("stop", recording)
    assert user.json("show", recording)["command"] == ["server *:6379"]
