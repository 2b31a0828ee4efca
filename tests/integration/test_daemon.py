# SPDX-License-Identifier: LGPL-2.1-or-later
"""profd's settings and limits, and what is left when one of its processes fails."""
import contextlib
import os
import pathlib
import re
import signal
import subprocess

import pytest

import bounds
import stored
from harness import BUILD, PATIENCE, compile_program, run_while_frozen, wait_until

# Its work has been committed once the process that follows it has.
BUILD_SCRIPT = ["sh", "-c", "spin 0.3; echo ready; head -n1; exit 9"]


def start_build(user):
    client = user.spawn("profctl", "record", *BUILD_SCRIPT, ready=True)
    wait_until(lambda: "head" in user.ctl("sql", "SELECT name FROM processes").stdout.split())
    return client


def assert_interrupted_but_whole(user, client):
    client.communicate("\n")
    assert client.returncode == 9
    info = user.json("stop")
    assert (info["state"], info["exitStatus"]) == ("interrupted", 9)
    assert user.stacks().under("spin").total() >= user.bounds().fewest_samples(0.3)
    assert "interrupted" in user.ctl("report").stderr


@pytest.mark.parametrize("helper", ["sampler", "recorder"])
def test_a_killed_helper_ends_only_its_recording(user, new_user, helper):
    other = new_user()
    other.start(other.spawn("sleep", 600))
    client = start_build(user)
    os.kill(user.daemon.helper(helper, user), signal.SIGKILL)
    wait_until(lambda: user.json("show")["state"] != "running")
    assert_interrupted_but_whole(user, client)
    assert other.json("stop")["state"] == "done"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_build_and_its_samples_survive_a_restart(new_daemon, new_user, number):
    user = new_user(new_daemon())
    client = start_build(user)
    user.daemon.process.send_signal(number)
    user.daemon.process.wait()
    assert user.daemon.socket.exists() == (number == signal.SIGKILL)
    user.daemon.start()
    wait_until(lambda: user.json("show")["state"] != "running")
    assert_interrupted_but_whole(user, client)


def test_a_build_keeps_its_exit_status_when_the_daemon_is_gone(new_daemon, new_user):
    user = new_user(new_daemon())
    client = start_build(user)
    user.daemon.stop()
    assert "could not be finished" in client.communicate("\n")[1]
    assert client.returncode == 9


def test_a_killed_client_ends_its_recording(user):
    client = start_build(user)
    os.killpg(client.pid, signal.SIGKILL)
    wait_until(lambda: user.json("show")["state"] == "done")


def test_samples_that_do_not_fit_are_counted(either_user):
    user = either_user
    client = user.spawn("profctl", "record", "-e", "cpu-clock", "sh", "-c",
                        "echo ready; read go; spin 3; echo ready", ready=True)
    run_while_frozen(user.daemon.helper("sampler", user), client)
    assert "samples were lost" in client.communicate()[1]

    info = user.json("show")
    assert info["lost"] > info["samples"] and info["coverage"] < 0.5
    assert info["samples"] + info["lost"] + info["thinnedSamples"] == bounds.samples(
        info["cpuSeconds"])


def test_a_pinned_daemon_samples_every_cpu(new_daemon, new_user):
    cpus = sorted(os.sched_getaffinity(0))
    user = new_user(new_daemon(prefix=["taskset", "-c", str(cpus[0])]))
    user.record("taskset", "-c", cpus[-1], "spin", 0.2)
    assert (user.rows("--by", "cpu")[str(cpus[-1])]["selfSamples"] >=
            user.bounds().fewest_samples(0.2))


def test_every_way_of_closing_a_file_gives_it_checksums(user):
    def has_checksums(name):
        user.ctl("export", "--format", "profd", "-o", name)
        stored.query(user.home / name, "UPDATE processes SET pid = pid + 1")
        return "fails its checksum" in user.fails("report", name)

    start_build(user).communicate("\n")
    assert has_checksums("done")
    start_build(user)
    assert has_checksums("running")
    os.kill(user.daemon.helper("recorder", user), signal.SIGKILL)
    wait_until(lambda: user.json("show")["state"] == "interrupted")
    assert has_checksums("recovered")


def test_a_lost_catalog_is_rebuilt(new_daemon, new_user):
    user = new_user(new_daemon())
    user.record("--label", "a=b", "spin", 0.05)
    before = user.json("list")
    user.daemon.stop()
    (user.daemon.state / "catalog.db").unlink()
    user.daemon.start()
    assert user.json("list", "--label", "a=b") == before


def test_recordings_leave_no_descriptor_behind(new_daemon, new_user):
    user = new_user(new_daemon())
    descriptors = pathlib.Path(f"/proc/{user.daemon.process.pid}/fd")
    before = len(os.listdir(descriptors))
    for _ in range(5):
        user.record("-o", "saved", "profctl", "report")
        user.fails("start", "--pid", 1)
    wait_until(lambda: len(os.listdir(descriptors)) <= before)


@pytest.mark.parametrize("setting", ["running_per_user = 1", "ring_memory_per_user = {}K"])
def test_a_limit_on_recordings_is_per_user(new_daemon, new_user, setting):
    daemon = new_daemon(setting.format(600 * os.cpu_count()))
    user, other = new_user(daemon), new_user(daemon)
    user.start(user.spawn("sleep", 600))
    assert setting.split()[0] in user.fails("record", "true", status=125)
    other.record("true")
    user.ctl("stop")
    user.record("true")


def test_the_limit_on_connections_is_per_user(new_daemon, new_user):
    daemon = new_daemon("connections_per_user = 2")
    user = new_user(daemon)
    held = [user.connect(), user.connect()]
    assert "connections_per_user is 2" in user.fails("list")
    new_user(daemon).ctl("list")
    held[0].socket.close()
    wait_until(lambda: user.ctl("list", status=None).returncode == 0)


def test_nothing_starts_on_a_full_disk(new_daemon, new_user):
    assert "keep_free" in new_user(new_daemon("keep_free = 9999T")).fails("record", "true",
                                                                          status=125)


def test_a_recording_that_grows_too_large_is_truncated(new_daemon, new_user):
    user = new_user(new_daemon("recording_size = 16K"))
    client = user.spawn("profctl", "record", "-F", 4000, "sh", "-c", "spin 600 & read go; kill $!")
    wait_until(lambda: [info["state"] for info in user.json("list")] == ["truncated"])
    assert "truncated" in client.communicate("\n")[1]
    assert user.stacks().total() == user.json("show")["samples"]


def test_names_are_looked_up_through_any_module_and_hold_nobody_up(new_daemon, new_user, folder):
    compile_program(folder / "libnss_gated.so.2", "nss-gated.c", "-shared", "-fPIC",
                    f'-DGATE="{folder}/gate"')
    (folder / "nsswitch.conf").write_text("passwd: files\ngroup: gated\n")
    os.mkfifo(folder / "gate")
    mount = f'mount --bind {folder}/nsswitch.conf /etc/nsswitch.conf && exec "$@"'
    daemon = new_daemon(prefix=["unshare", "-m", "sh", "-c", mount, "-",
                                "env", f"LD_LIBRARY_PATH={folder}"])
    user = new_user(daemon, groups=[51234])

    daemon.config.write_text("keep_free = 0\nadmin_group = gated\n")
    daemon.process.send_signal(signal.SIGHUP)

    def open_gate():
        with contextlib.suppress(OSError):
            return os.open(folder / "gate", os.O_WRONLY | os.O_NONBLOCK)

    with open(wait_until(open_gate), "w"):
        assert not user.json("status")["administrator"]
    wait_until(lambda: "settings" in daemon.log.read_text())
    assert user.json("status")["administrator"], daemon.log.read_text()


def test_the_debug_level_follows_a_recording_from_request_to_end(new_daemon, new_user):
    user = new_user(new_daemon("log_level = debug"))
    user.record("true")
    log = user.daemon.log.read_text()
    for step in "Profiler.Start", "profd-sampler", f"recording 1 of uid {user.uid}: closing":
        assert re.search(f"debug: .*{step}", log)


def refusal(daemon, folder, **replaced):
    options = {"socket": folder / "socket", "state-dir": folder / "state",
               "config": daemon.config, **replaced}
    result = subprocess.run([BUILD / "daemon/profd", *(f"--{k}={v}" for k, v in options.items())],
                            capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 1
    return result.stderr


def test_a_mistake_in_the_settings_stops_the_start(daemon, folder):
    (folder / "bad.conf").write_text("# comment\n\ncolour = red\n")
    assert "bad.conf:3: unknown setting" in refusal(daemon, folder, config=folder / "bad.conf")


def test_a_second_daemon_takes_nothing_over(user, folder):
    daemon = user.daemon
    assert "another program is listening" in refusal(daemon, folder, socket=daemon.socket)
    assert "another profd" in refusal(daemon, folder, **{"state-dir": daemon.state})
    assert "must be root's" in refusal(daemon, folder, **{"state-dir": user.home})
    assert "not a socket" in refusal(daemon, folder, socket=daemon.config)
    user.ctl("status")
