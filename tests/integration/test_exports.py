# SPDX-License-Identifier: LGPL-2.1-or-later
"""Go's pprof reads what we write. tests/offline has the exports' figures."""
import re
import subprocess
import sys

from harness import SOURCE

sys.path.append(str(SOURCE / "tests/offline"))
import recordings  # noqa: E402


def pprof(path, *options):
    return subprocess.run(["go", "tool", "pprof", *options, path], capture_output=True, text=True,
                          check=True, errors="replace").stdout


def pprof_rows(path, *options):
    text = pprof(path, "-top", "-nodefraction=0", *options)
    return {name: (int(flat), int(cumulative))
            for flat, cumulative, name in re.findall(r"^ *(\d+)\D* \S+% +\S+% +(\d+)\D* \S+%  (.*)",
                                                     text, re.M)}


def test_pprof_shows_the_totals_labels_and_build_id(user):
    one = recordings.Recording(labels={"package": "zlib"}).add("p;main;parse", 3)
    two = recordings.Recording().add("p;main;parse;emit", 1, weight=5 * recordings.MSEC)
    user.ctl("export", one.write(user.home / "one"), two.write(user.home / "two"),
             "--format", "pprof", "-o", "out")
    out = user.home / "out"
    assert pprof_rows(out, "-unit=ms") == {"main": (0, 8), "parse": (3, 8), "emit": (5, 5)}
    assert pprof_rows(out, "-sample_index=0")["main"] == (0, 4)
    assert pprof_rows(out, "-unit=ms", "-tagfocus=package=zlib") == {"main": (0, 3),
                                                                     "parse": (3, 3)}
    assert "Build ID: " + one.binaries[0].identity.split(":")[1] in pprof(out, "-top")
