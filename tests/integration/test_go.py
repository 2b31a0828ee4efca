# SPDX-License-Identifier: LGPL-2.1-or-later
"""Go's stacks across each switch, and its names and lines without symbols."""
import platform

import pytest

import compilers
from goroutines import build_goroutines, build_signals


@pytest.fixture(scope="module")
def go_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("go-cache")


@pytest.mark.parametrize("is_newer, flags", [
    (False, ["-ldflags=-s -w"]), (False, ["-ldflags=-s -w", "-buildmode=pie"]),
    (True, ["-ldflags=-s -w"])], ids=["stripped", "pie", "newer"])
@pytest.mark.slow
def test_stacks_cross_every_switch(user, bpf, folder, go_cache, is_newer, flags):
    go = compilers.find_newer("go") if is_newer else "go"
    user.record(build_goroutines(folder / "source", folder / "goroutines", go_cache, go, *flags))
    stacks = user.stacks().where(lambda stack: not stack[-1].endswith("_[k]"))
    whole = stacks.whole()
    assert whole.total() > 0.95 * stacks.total()
    for frames in (["main.main", "main.crunch"],
                   ["main.callC", "runtime.asmcgocall", "crosscall2", "runtime.cgocallback",
                    "main.crunch"],
                   ["main.main", "main.readClock", "time.Now"],
                   ["main.main", "main.allocate", "runtime.systemstack"],
                   ["main.descend", "runtime.morestack", "runtime.newstack"]):
        assert whole.under("runtime.goexit", *frames), frames

    # Whatever part of the runtime is on the thread's own stack, the goroutine is above it.
    for inner, outer in (("crosscall2", "main.callC"), ("runtime.copystack", "runtime.goexit"),
                         ("time.now", "runtime.goexit")):
        found = whole.under(inner).where(lambda stack: "runtime.mstart" not in stack and
                                         "runtime.mcall" not in stack)
        assert found == found.under(outer, inner), inner

    lines = user.json("annotate", "crunch")["lines"]
    assert {line["text"].strip() for line in lines if line["self"] > 0.05} <= {
        "for i := 0; i < 100000; i++ {", "sink = sink*6364136223846793005 + 1 // the hot line"}
    assert sum(line["self"] for line in lines) > 0.9


@pytest.mark.parametrize("is_newer", [False, True], ids=["debian", "newer"])
@pytest.mark.slow
def test_stacks_cross_a_signal_and_the_return_from_it(user, bpf, folder, go_cache, is_newer):
    """Without cgo, a program has its own signal trampoline."""
    go = compilers.find_newer("go") if is_newer else "go"
    user.record(build_signals(folder, go_cache, go, "-ldflags=-s -w"))
    stacks = user.stacks()
    assert stacks.whole().total() >= 0.97 * stacks.total()
    assert stacks.whole().under("runtime.goexit", "main.main", "runtime.sigtramp")


@pytest.mark.slow
def test_a_32_bit_signal_trampoline_is_not_taken_for_the_first_frame(user, bpf, folder, go_cache):
    if platform.machine() != "x86_64":
        pytest.skip("32-bit programs are unwound only on x86-64")
    user.record(build_signals(folder, go_cache, "go", GOARCH="386"))
    handling = user.stacks().under("runtime.sigtramp")
    assert handling and handling.whole() == handling.whole().under("runtime.goexit")
