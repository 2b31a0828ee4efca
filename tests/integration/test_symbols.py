# SPDX-License-Identifier: LGPL-2.1-or-later
"""Frames get the right names."""
import subprocess

import pytest

from harness import compile_program
from whole_stacks import assert_whole

SECONDS = 0.2  # for which spin.c runs


@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-static", "-static-pie"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_every_linker_gives_the_right_names(user, folder, linker, kind):
    if (linker, kind) == ("gold", "-static-pie"):
        kind = "-Wl,--build-id=none"  # gold cannot link one
    user.record(compile_program(folder / "linked", "spin.c", "-fuse-ld=" + linker, kind))
    assert_whole(user, "_start", "main", "spin", seconds=SECONDS)


def test_annotate_mentions_a_namesake_in_another_binary(user, folder):
    other = compile_program(folder / "other", "spin.c", "-O1")
    user.record("sh", "-c", f"spin 0.6; {other} 0.1")
    assert f"{other} also has samples" in user.ctl("annotate", "spin").stderr
    assert "also has" not in user.ctl("annotate", "spin", "--binary", other).stderr


def test_a_binary_is_known_by_its_build_id(user, tools):
    user.record("spin")
    notes = subprocess.check_output(["readelf", "-n", tools / "spin"], text=True)
    assert user.rows()["spin"]["identity"] == "build-id:" + notes.split("Build ID: ")[1].split()[0]


def test_names_outlive_the_build_tree_and_the_daemon(user, folder):
    (user.home / "tree").mkdir()
    compile_program(user.home / "tree/program", "spin.c", "-DNAME=survivor")
    user.record("-o", "saved.profd", "tree/program")
    subprocess.run(["rm", "-r", user.home / "tree"], check=True)
    assert_whole(user, "survivor", seconds=SECONDS)
    assert_whole(user, "survivor", seconds=SECONDS,
                 recording=["--socket", "/nonexistent", "saved.profd"])


def test_hostile_names_stay_text(user, tools):
    name = "a;b\n\x1b[31m'\""
    user.take(tools / "spin", name)
    user.record("--label", "note=\x1b]0;x\x07", "./" + name)
    assert name in user.rows("--by", "process")
    assert_whole(user, "a:b\\x0a\\x1b[31m'\"", "spin", seconds=SECONDS)
    for command in ["list"], ["show"], ["report"], ["report", "--by", "thread"]:
        assert "\x1b" not in user.ctl(*command).stdout


def test_one_path_in_two_mount_namespaces_is_two_binaries(user, folder):
    if user.run("unshare", "-rm", "true", status=None).returncode != 0:
        pytest.skip("needs unprivileged user namespaces")
    for name in "first", "second":
        compile_program(folder / name, "spin.c", "-DNAME=in_" + name)
    (user.home / "mnt").mkdir()
    inside = "mount -t tmpfs none mnt && cp $0 mnt/program && mnt/program"
    user.record("sh", "-c", f"for p in {folder}/first {folder}/second; do "
                            f"unshare -rm sh -c '{inside}' $p; done")
    for name in "in_first", "in_second":
        assert_whole(user, "main", name, seconds=SECONDS)
    rows = user.rows()
    assert rows["in_first"]["object"] == rows["in_second"]["object"]
