# SPDX-License-Identifier: LGPL-2.1-or-later
"""`top`, in tmux."""
import re

import pytest

from harness import wait_until


@pytest.fixture
def tmux(user):
    def run(*arguments):
        return user.run("tmux", "-u", "-S", "socket", *arguments).stdout

    user.settings["env"].update(SHELL="/bin/sh", LANG="C.UTF-8")
    yield run
    run("kill-server")


def test_sorting_grouping_and_drilling_down(user, tmux):
    def screen(pattern):
        return wait_until(lambda: re.search(pattern, tmux("capture-pane", "-p"), re.M))

    target = user.spawn("sh", "-c", "while :; do causes callers; done > /dev/null")
    tmux("new", "-d", "-x", 100, "-y", 24,
         f"profctl top -p {target.pid} --interval 0.2; echo ended with $?; sleep 600")
    screen(r"Function\n +[6-9]\d\.\d+% .* causes +shared$")
    tmux("send", "Enter")
    screen(r"self: shared\n.*\n caller .* often\n caller .* seldom$")
    tmux("send", "Down", "Enter")
    screen(r"self: seldom\n.*\n caller .* callers$")
    tmux("send", "Left", "Left", "s")
    screen(r"Function\n +0\.\d+% +(9\d|100)\.")
    tmux("send", "s", "s", "g", "p")
    screen(r"\(paused\)(.*\n){3}.*Process\n.* causes$")
    tmux("resize-window", "-x", 12, "-y", 3)
    tmux("resize-window", "-x", 100, "-y", 24)
    tmux("send", "q")
    screen("ended with 0")
    assert user.json("list") == []


def test_it_says_when_the_target_is_gone_and_cleans_up_at_ctrl_c(user, tmux, tools):
    target = user.spawn(user.take(tools / "spin", "\x1b[2Jx"), 600)
    tmux("new", "-d", "-x", 200, f"trap : INT; profctl top -p {target.pid}; echo over; sleep 600")
    wait_until(lambda: "samples of" in tmux("capture-pane", "-p"))
    target.kill()
    heading = wait_until(lambda: re.search(r"\(ended\).*", tmux("capture-pane", "-p")))[0]
    assert "\\x1b[2Jx" in heading
    tmux("send", "C-c")
    wait_until(lambda: "over" in tmux("capture-pane", "-p"))
    assert user.json("list") == []
    assert "needs a terminal" in user.fails("top", "-p", 1)
