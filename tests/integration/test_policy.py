# SPDX-License-Identifier: LGPL-2.1-or-later
"""Who may do what, what is kept for how long, and that one user's excess costs no other."""
import json
import os
import pathlib
import pwd
import re
import shutil
import signal
import sqlite3
import subprocess

import pytest

from harness import BUILD, PATIENCE, SOURCE, process_status, wait_until


def ids(user):
    return [info["id"] for info in user.json("list")]


def record(user, count=1):
    """Each takes about 16 KiB."""
    return [json.loads(user.ctl("record", "--json", "true").stderr)["id"] for _ in range(count)]


def reload(daemon, text):
    before = daemon.log.read_text().count("settings")
    daemon.config.write_text("keep_free = 0\n" + text)
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: daemon.log.read_text().count("settings") > before)


def test_only_the_allowed_group_is_served_and_a_reload_applies_at_once(new_daemon, new_user):
    daemon = new_daemon("allow_group = 51001\nadmin_group = 51002")
    member, stranger = new_user(daemon, groups=[51001]), new_user(daemon)
    assert "allow_group" in stranger.fails("record", "true", status=125)
    new_user(daemon, groups=[51002]).record("true")
    running = member.start(member.spawn("sleep", 600))
    held = stranger.connect()

    reload(daemon, "allow_group = 51001\ncolour = red")
    assert "profd.conf:3" in daemon.log.read_text() and "error" in held.call("List")
    reload(daemon, "")
    assert held.call("List")["parameters"] == {"recordings": []}
    assert member.json("stop", running)["state"] == "done"


def test_kernel_frames_can_be_kept_from_users(new_daemon, new_user, kernel_symbols):
    daemon = new_daemon("kernel_frames = no")
    user, root = new_user(daemon), new_user(daemon, uid=0)
    for one in user, root:
        one.record("storm.sh", 20)
    assert {frame for stack in user.stacks() for frame in stack if "_[k]" in frame} == {
        "[kernel]_[k]"}
    assert len([row for row in root.rows().values() if row.get("kernel")]) > 10
    assert "kernel_frames is off" in user.ctl("status").stdout


def test_the_oldest_unpinned_recordings_make_room(new_daemon, new_user):
    daemon = new_daemon("stored_per_user = 200K")
    user, other = new_user(daemon), new_user(daemon)
    theirs, (pinned,) = record(other), record(user)
    user.ctl("pin")
    made = record(user, 20)
    wait_until(lambda: user.json("status")["quotaUsed"] <= 200 * 1024)
    kept = ids(user)
    assert kept[0] == pinned and 5 < len(kept) < 16 and kept[1:] == made[1 - len(kept):]
    assert ids(other) == theirs
    assert {path.name for path in (daemon.state / "recordings").glob("*[0-9]")} == {*kept, *theirs}


def test_pins_count_and_do_not_lift_the_quota(new_daemon, new_user):
    daemon = new_daemon("stored_per_user = 100K")
    user = new_user(daemon)
    while (result := user.ctl("record", "true", status=None)).returncode == 0:
        user.ctl("pin")
        assert len(ids(user)) < 12
    assert "unpin" in result.stderr and result.returncode == 125
    record(new_user(daemon))

    user.ctl("delete", "--since", "1h")
    assert "not found" in new_user(daemon).fails("unpin", ids(user)[0])
    user.ctl("unpin", "--since", "1h")
    record(user)


@pytest.mark.parametrize("setting", ["stored_per_user", "stored_in_all"])
def test_a_running_recording_is_truncated_at_the_quota_and_others_keep_theirs(new_daemon, new_user,
                                                                              setting):
    daemon = new_daemon(f"{setting} = 150K")
    hog, other = new_user(daemon), new_user(daemon)
    theirs = record(other, 2)
    client = hog.spawn("profctl", "record", "-F", 4999, "-o", "saved", "sh", "-c",
                       "storm.sh 100000 & read line; kill $!; exit 3")
    wait_until(lambda: [info["state"] for info in hog.json("list")] == ["truncated"])
    assert setting in client.communicate("\n")[1] and client.returncode == 3
    assert hog.json("show", "saved")["state"] == "truncated"
    assert hog.stacks("saved").total() == hog.json("show", "saved")["samples"] > 0
    assert ids(other) == theirs


def test_status_shows_how_full_the_store_is(new_daemon, new_user):
    daemon = new_daemon("stored_in_all = 300K")
    users = [new_user(daemon), new_user(daemon)]
    for user in users:
        record(user)
    assert users[0].json("status")["daemon"]["storedBytes"] == sum(
        user.json("show")["bytes"] for user in users)
    assert re.search(r"All users +\S+ KiB of 300", users[0].ctl("status").stdout)


def test_old_recordings_expire_unless_they_are_pinned_or_running(new_daemon, new_user):
    user = new_user(new_daemon())
    running = user.start(user.spawn("sleep", 600))
    pinned, _ = record(user, 2)
    user.ctl("pin", pinned)
    reload(user.daemon, "keep_for = 1s")
    wait_until(lambda: ids(user) == [running, pinned])
    assert "removed for keep_for" in user.daemon.log.read_text()


def test_sub_uids_are_charged_to_their_owner_and_see_only_their_own(new_daemon, new_user, folder):
    (folder / "subuid").write_text("# builders\nnobody:800000:1\n51700:700000:65536\n")
    mount = f'mount --bind {folder}/subuid /etc/subuid && exec "$@"'
    daemon = new_daemon("running_per_user = 1", prefix=["unshare", "-m", "sh", "-c", mount, "-"])
    owner, inner, beyond = (new_user(daemon, uid=uid) for uid in (51700, 765535, 765536))
    recording = inner.start(inner.spawn("sleep", 600))
    assert "running_per_user" in owner.fails("record", "true", status=125)
    beyond.record("true")
    assert new_user(daemon, uid=800000).json("status")["account"] == pwd.getpwnam("nobody").pw_uid
    assert inner.json("stop", recording)["account"] == 51700 and ids(owner) == []
    assert owner.json("status")["quotaUsed"] == inner.json("show")["bytes"]


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["memory_per_user = 3M", "cpus_per_user = 0.001"])
def test_helpers_that_take_too_much_end_only_that_users_recording(new_daemon, new_user, setting):
    daemon = new_daemon(setting)
    hog, other = new_user(daemon), new_user(daemon)
    target = other.spawn("sleep", 600)
    counting = other.spawn("profctl", "stat", "--json", "-p", target.pid)
    client = hog.spawn("profctl", "record", "-F", 4999, "sh", "-c",
                       "while :; do gcc -E -xc /dev/null; done > /dev/null & read line; kill $!")
    wait_until(lambda: [info["state"] for info in hog.json("list")] == ["interrupted"])
    assert setting.split()[0] in client.communicate("\n")[1] and client.returncode == 0
    target.kill()
    assert json.loads(counting.communicate()[1])["state"] == "done"


def test_files_that_are_not_read_are_charged(new_daemon, new_user):
    daemon = new_daemon()
    user = new_user(daemon)
    recording, = record(user)
    os.truncate(daemon.file_of(recording), 8 << 20)
    reload(daemon, "stored_per_user = 10M")
    silent = [user.connect() for _ in range(3)]
    replies = [one.call("Fetch", {"id": recording}, upgrade=True) for one in silent]
    assert [reply.get("error", "").endswith("LimitExceeded") for reply in replies] == [
        False, False, True]
    new_user(daemon).record("-o", "saved", "true")


def test_a_full_disk_truncates_and_the_recording_opens(new_daemon, new_user, folder):
    (folder / "state").mkdir()
    mount = f'mount -t tmpfs -o size=12M,mode=700 none {folder}/state && exec "$@"'
    user = new_user(new_daemon("stored_in_all = 1G",
                               prefix=["unshare", "-m", "sh", "-c", mount, "-"]))
    client = user.spawn("profctl", "record", "-F", 4999, "sh", "-c",
                        "storm.sh 100000 & read line; kill $!; exit 3")
    wait_until(lambda: any(info["samples"] > 1000 for info in user.json("list")))
    filler = pathlib.Path(f"/proc/{user.daemon.process.pid}/root{folder}/state/filler")
    subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=4K"], capture_output=True)

    wait_until(lambda: user.json("show")["state"] != "running")
    assert "truncated" in client.communicate("\n")[1] and client.returncode == 3
    assert user.json("show")["state"] == "truncated" and user.stacks().total() > 1000
    filler.unlink()
    record(user)


def test_the_daemon_is_confined(new_daemon):
    status = process_status(new_daemon().process.pid)
    held = int(status["CapPrm"][0], 16)
    module, raw_io, net_admin, sys_admin = (1 << number for number in (16, 17, 12, 21))
    assert status["Seccomp"] == ["2"] and not held & (module | raw_io | net_admin)
    paranoid = int(open("/proc/sys/kernel/perf_event_paranoid").read())
    assert paranoid > 2 or not held & sys_admin


def test_prometheus_gets_the_daemons_figures(new_daemon, new_user):
    user = new_user(new_daemon())
    user.record("spin", 0.05)
    user.fails("start", "--all")
    text = user.ctl("status", "--prometheus").stdout
    figures = dict(line.split() for line in text.splitlines() if not line.startswith("#"))
    info = user.json("show")
    assert [int(figures["profd_" + name]) for name in (
        'recordings_total{state="done"}', "refused_total", "samples_total", "stored_bytes")] == [
        1, 1, info["samples"], info["bytes"]]
    assert set(re.findall(r"# TYPE (\w+) (?:gauge|counter)\n", text)) == {
        name.split("{")[0] for name in figures}


def test_a_store_with_a_catalog_of_version_2_opens_whole(new_daemon, new_user, folder):
    shutil.copytree(SOURCE / "tests/fixtures/store-2", folder / "state")
    for path in folder / "state", folder / "state/recordings":
        path.chmod(0o700)
    user = new_user(new_daemon(), uid=54321)
    assert [info["pinned"] for info in user.json("list")] == [False, True]
    assert user.stacks("--label", "k=v").total() == 27
    assert user.json("show", "2")["counters"][0]["event"] == "cs"
    assert user.json("status")["quotaUsed"] == 2 * 15360 and record(user) == ["4"]

    reload(user.daemon, "keep_for = 1s")
    wait_until(lambda: ids(user) == ["2"])
    assert user.json("status")["quotaUsed"] == 15360


def test_a_catalog_from_the_future_is_refused_and_left_as_it_is(new_daemon, folder):
    daemon = new_daemon()
    daemon.stop()
    catalog = sqlite3.connect(daemon.state / "catalog.db")
    catalog.execute("PRAGMA user_version = 99")
    catalog.close()
    before = (daemon.state / "catalog.db").read_bytes()
    result = subprocess.run(daemon.command, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 1 and "format version 99" in result.stderr
    assert (daemon.state / "catalog.db").read_bytes() == before


@pytest.mark.parametrize("line, status", [
    ("cpus_per_user = 0", 1), ("connections_per_user = 1", 0), ("ring_memory_per_user = 4", 0),
    ("recording_size = 4", 0)])
def test_a_limit_that_allows_no_recording_is_named(folder, line, status):
    (folder / "conf").write_text(line + "\n")
    result = subprocess.run([BUILD / "daemon/profd", "--check-config", folder / "conf"],
                            capture_output=True, text=True)
    assert result.returncode == status and line.split()[0] in result.stderr


def test_a_recording_does_not_expire_before_its_client_has_it(new_daemon, new_user):
    user = new_user(new_daemon("keep_for = 1s"))
    client = user.spawn("profctl", "record", "--duration", 0.1, "-o", "saved", "cat")
    wait_until(lambda: [info["state"] for info in user.json("list")] == ["done"])
    held = ids(user)
    user.ctl("record", "true")
    wait_until(lambda: ids(user) == held)
    client.communicate("")
    assert [user.json("show", "saved")["id"]] == held
    wait_until(lambda: ids(user) == [])


def test_a_recording_waits_for_the_client_that_started_it(new_daemon, new_user):
    user = new_user(new_daemon("stored_per_user = 100K"))
    client = user.spawn("profctl", "record", "--duration", 0.1, "-o", "saved", "cat")
    wait_until(lambda: [info["state"] for info in user.json("list")] == ["done"])
    held, made = ids(user), record(user, 12)
    wait_until(lambda: made[0] not in ids(user))
    client.communicate("")
    assert [user.json("show", "saved")["id"]] == held
    record(user, 12)  # a whole quota, since a running recording may have had room made for it
    wait_until(lambda: held[0] not in ids(user))


def test_a_start_that_fails_removes_nothing(new_daemon, new_user):
    user = new_user(new_daemon())
    made = record(user)
    reload(user.daemon, "stored_per_user = 1K")
    user.fails("start", "--pid", 1)
    assert ids(user) == made


def test_an_old_catalog_loses_no_pin_and_a_new_one_reuses_no_id(new_daemon, new_user):
    daemon = new_daemon()
    user, catalog = new_user(daemon), daemon.state / "catalog.db"
    pinned, _ = record(user, 2)
    daemon.stop()
    backup = catalog.read_bytes()
    daemon.start()
    user.ctl("pin", pinned)
    daemon.stop()
    catalog.write_bytes(backup)
    daemon.start()
    reload(daemon, "keep_for = 1s")
    wait_until(lambda: ids(user) == [pinned])
    daemon.stop()
    catalog.unlink()
    daemon.start()
    assert record(user) == ["3"]


def test_a_user_who_is_shut_out_can_finish_a_recording(new_daemon, new_user):
    user = new_user(new_daemon())
    client = user.spawn("profctl", "record", "-o", "saved", "sh", "-c", "echo ready; cat",
                        ready=True)
    reload(user.daemon, "allow_group = 51001")
    client.communicate("")
    assert user.json("show", "saved")["state"] == "done" and "allow_group" in user.fails("list")


def test_a_recording_can_be_deleted_from_a_full_disk(new_daemon, new_user, folder):
    (folder / "state").mkdir()
    mount = f'mount -t tmpfs -o size=12M,mode=700 none {folder}/state && exec "$@"'
    user = new_user(new_daemon(prefix=["unshare", "-m", "sh", "-c", mount, "-"]))
    first, second = record(user, 2)
    filler = f"/proc/{user.daemon.process.pid}/root{folder}/state/filler"
    subprocess.run(["dd", "if=/dev/zero", f"of={filler}", "bs=4K"], capture_output=True)
    user.ctl("delete", first)
    assert ids(user) == [second]
