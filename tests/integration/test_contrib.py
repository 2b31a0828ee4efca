# SPDX-License-Identifier: LGPL-2.1-or-later
"""Clients that are not profctl, and the shells' completions."""
import json
import os
import pty
import subprocess

import pytest

from harness import PATIENCE, PROGRAMS, SOURCE, wait_until

COMPLETION = SOURCE / "contrib/completion"


@pytest.mark.slow
def test_the_go_library_starts_stops_and_lists(user, folder):
    subprocess.run(["go", "build", "-o", folder / "client", PROGRAMS / "varlink-client.go"],
                   env=dict(os.environ, GO111MODULE="off", GOPATH="/usr/share/gocode",
                            GOCACHE=str(folder / "cache"), CGO_ENABLED="0"), check=True)
    output = user.run(folder / "client", user.daemon.socket, user.spawn("spin", 60).pid).stdout
    listed, = json.loads(output)["recordings"]
    assert listed == user.json("show") and listed["state"] == "done" and listed["samples"] > 0


def test_the_example_client_saves_a_recording(user):
    script = user.take(SOURCE / "contrib/examples/profile-pid.py")
    target = user.spawn("sh", "-c", "echo ready; read go; spin", ready=True)
    client = user.spawn(script, target.pid, PATIENCE, "saved")
    wait_until(lambda: user.json("list"))
    target.communicate("\n")
    assert client.communicate()[0] == f"{user.json('show')['samples']} samples\n"
    assert user.rows("saved")["spin"]["totalSamples"] >= user.bounds("saved").fewest_samples(0.2)
    assert "PermissionDenied" in user.run(script, 1, 1, "other", status=1).stderr


CASES = [("rep", "report"), ("report --al", "--always-on"), ("report --by un", "unit"),
         ("stat -e major", "major-faults"), ("show la", "last"), ("stat --per", "--per-cpu"),
         ("pgo opt", "optimize"), ("pgo check --min", "--min-matched")]


@pytest.mark.parametrize("typed, completed", [*CASES, ("report --by = un", "unit")])
def test_bash_completes(user, typed, completed):
    script = (f". {user.take(COMPLETION / 'bash/profctl', 'completion')}; "
              f"COMP_WORDS=(profctl {typed}); COMP_CWORD={len(typed.split())}; _profctl; "
              'echo "${COMPREPLY[@]}"')
    assert user.run("bash", "-c", script).stdout == completed + "\n"


def test_zsh_completes(user):
    user.take(COMPLETION / "zsh/_profctl")
    (user.home / ".zshrc").write_text(
        "fpath=($ZDOTDIR $fpath); autoload compinit; compinit -Du\n"
        'keep() { print -r -- $BUFFER >> lines; BUFFER= }; zle -N keep; bindkey "^G" keep\n')
    terminal, other_end = pty.openpty()
    shell = user.spawn("zsh", "-di", stdin=other_end, stdout=other_end, stderr=other_end,
                       env={**user.settings["env"], "ZDOTDIR": str(user.home), "TERM": "vt100"})
    os.close(other_end)
    os.write(terminal, "".join(f"profctl {typed}\t\a" for typed, _ in CASES).encode() + b"exit\n")
    with pytest.raises(OSError):
        while os.read(terminal, 4096):
            continue
    os.close(terminal)
    shell.wait(PATIENCE)
    assert [line.split()[-1] for line in open(user.home / "lines")] == [case[1] for case in CASES]
