# SPDX-License-Identifier: LGPL-2.1-or-later
"""Stacks are whole in awkward places, and say so when they are not."""
import platform
import re
import subprocess

import pytest

import bounds
from harness import compile_program, wait_until
from whole_stacks import assert_whole

SECONDS = 0.3  # of each mode in stacks.c


def fewest_samples(user, seconds=SECONDS):
    return bounds.fewest_samples(seconds, lost=user.json("show")["lost"])


def with_leaf(stacks, name):
    return stacks.where(lambda stack: stack[-1] == name)


@pytest.mark.parametrize("mode, inner", [("callback", "compare"), ("interrupted", "handler")])
def test_stacks_pass_through(user, mode, inner):
    user.record("stacks", mode)
    assert_whole(user, "_start", "main", mode, inner, seconds=SECONDS)


@pytest.mark.parametrize("mode, inner", [
    ("assembly", "bare_assembly"), ("generated", "[anonymous]")])
def test_stacks_pass_through_code_without_cfi(user, mode, inner):
    """A guess can fail in the prologue or epilogue, which is under 1e-5 of the code's time. Of
    300 samples, three land there with a chance below 1e-8."""
    user.record("stacks", mode)
    inside = with_leaf(user.stacks(), inner)
    found = inside.whole() if mode == "assembly" else inside
    assert found.under("_start", "main", mode, inner).total() >= max(inside.total() - 2,
                                                                     fewest_samples(user))


def test_frames_without_tables_or_frame_pointers_are_worked_out(user, folder):
    program = compile_program(folder / "bare", "stacks.c", "-fno-asynchronous-unwind-tables",
                              "-fno-unwind-tables")
    user.record(program, "deep")
    found = user.stacks().whole().under("main", "deep", *["descend"] * 136)
    assert found.total() + user.json("show")["shortenedStacks"] >= fewest_samples(user) and found


@pytest.mark.parametrize("compiler, flag",
                         [("musl-gcc", "-static"), ("musl-gcc", "-pie"), ("gcc", "-m32")])
def test_stacks_pass_through_musl_and_32_bit_code(user, bpf, folder, compiler, flag):
    if flag == "-m32" and platform.machine() != "x86_64":
        pytest.skip("32-bit programs are unwound only on x86-64")
    program = compile_program(folder / "calls", "library-calls.c", flag, compiler=compiler)
    user.record(program)

    # A 32-bit signal handler returns to code of which there is no copy.
    stacks = user.stacks()
    for frames in ["main", "use_library"], ["in_thread", "use_library"], *(
            [["main", "handler", "use_library"]] if flag != "-m32" else []):
        found = stacks.whole().under(*frames).where(
            lambda stack: ("handler" in stack) == ("handler" in frames))
        assert found.total() >= 0.9 * fewest_samples(user, 0.2), frames


@pytest.mark.parametrize("compiler, flag", [("gcc", "-pie"), ("gcc", "-static"),
                                            ("musl-gcc", "-pie"), ("musl-gcc", "-static")])
def test_the_return_from_a_signal_has_the_interrupted_stack(user, bpf, folder, compiler, flag):
    """The kernel restores the registers one by one, so a rare sample has some of each set."""
    user.record(compile_program(folder / "signals", "signals.c", flag, compiler=compiler))
    stacks = user.stacks()
    assert stacks.whole().under("main", "raise_signals").total() >= 0.97 * stacks.total()


@pytest.mark.parametrize("algorithm", [["sha512"], ["-evp", "aes-128-gcm"], ["-evp", "chacha20"]])
def test_stacks_pass_through_openssls_assembly(user, bpf, algorithm):
    user.record("openssl", "speed", "-seconds", 1, "-bytes", 16384, *algorithm)
    stacks = user.stacks()
    assert stacks.under("__libc_start_main").total() >= 0.97 * stacks.total()


def test_a_guess_is_marked_and_counted(user):
    user.record("stacks", "generated")
    stacks = user.stacks()
    inside = with_leaf(stacks, "[anonymous]")
    assert inside.under("[guessed]", "main").total() >= fewest_samples(user)
    assert not inside.whole()
    assert stacks.under("[guessed]").total() == user.json("show")["guessedStacks"]
    assert float(re.search(r"([\d.]+)% whole", user.ctl("report").stdout)[1]) < 50


def test_code_that_was_moved_to_anonymous_memory_keeps_its_names(user, folder):
    program = compile_program(folder / "moved", "moved-code.c")
    user.record(program, stdin=subprocess.DEVNULL)
    assert_whole(user, "main", "work", seconds=SECONDS)

    recording = user.start(user.spawn(program, ready=True))
    wait_until(lambda: user.json("show", recording)["samples"] > 100)
    user.ctl("stop", recording)
    stacks = user.stacks(recording)
    assert stacks.whole().under("main", "work").total() > 0.8 * stacks.total()


def test_a_stripped_function_has_a_row_a_listing_and_later_its_name(user, folder):
    program = compile_program(folder / "program", "spin.c", "-no-pie")
    symbols = subprocess.check_output(["nm", program], text=True)
    address = re.search(r"^0*(\w+) . spin$", symbols, re.M)[1]
    (folder / "debug").mkdir()
    subprocess.run(["strip", "-o", folder / "stripped", program], check=True)
    program.rename(folder / "debug/program")
    user.record(folder / "stripped", SECONDS)

    name = f"[stripped+0x{address}]"
    n_samples = user.rows()[name]["selfSamples"]
    assert n_samples >= fewest_samples(user)
    assert user.json("annotate", name)["instructions"][0]["address"] == int(address, 16)
    assert user.json("report", "--function", "[stripped]")["samples"] >= n_samples
    assert user.rows("--debug-dir", folder / "debug")["spin"]["selfSamples"] == n_samples


def test_stacks_pass_through_the_vdso(user):
    user.record("stacks", "vdso")
    assert_whole(user, "main", "vdso", seconds=SECONDS)
    rows = user.json("sql", "SELECT DISTINCT truncated FROM named_samples WHERE binary = '[vdso]'")
    assert rows == [{"truncated": 0}]


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_stacks_pass_through_plt_stubs(user, folder, linker):
    """Some CPUs are never interrupted in a stub. tests/offline has a sample in one."""
    user.record(compile_program(folder / "stubs", "stacks.c", "-fuse-ld=" + linker), "plt")
    assert_whole(user, "main", "plt", seconds=4 * SECONDS)
    in_stub = with_leaf(user.stacks(), "abs@plt")
    assert in_stub.whole().under("main", "plt") == in_stub


def test_stacks_pass_through_the_ifunc_stubs_of_a_static_program(user, folder):
    user.record(compile_program(folder / "static", "stacks.c", "-static"), "ifunc")
    assert_whole(user, "main", "ifunc", seconds=SECONDS)
    in_stub = with_leaf(user.stacks(), "strlen@plt")
    assert in_stub.whole() == in_stub


def test_frame_pointers_stand_in_for_missing_tables(user, folder):
    program = compile_program(folder / "bare", "stacks.c", "-fno-omit-frame-pointer",
                              "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    user.record(program, "callback")
    stacks = user.stacks().whole().under("main", "callback", "compare")
    assert stacks.total() >= fewest_samples(user)


def test_debug_frame_stands_in_for_eh_frame(user, folder):
    program = compile_program(folder / "debug", "stacks.c", "-g", "-fno-unwind-tables",
                              "-fno-asynchronous-unwind-tables")
    user.record("--call-graph", "dwarf,64K", program, "deep")
    stacks = user.stacks().whole().under("main", "deep", *["descend"] * 136)
    assert stacks.total() >= fewest_samples(user)


def test_a_cut_stack_is_marked_counted_and_explained(user):
    summary = user.ctl("record", "--call-graph", "dwarf,48K", "stacks", "deep").stderr
    stacks = user.stacks()
    cut = stacks.where(lambda stack: stack[1:2] == ("[truncated]",))
    assert cut.under("descend").total() >= fewest_samples(user)
    assert not stacks.under(*["descend"] * 136)
    assert not cut.under("main")
    assert cut.total() == user.json("show")["truncatedStacks"]
    assert "cut short" in summary and "dwarf,256K" in summary
    assert "% whole stacks" in user.ctl("report").stdout


@pytest.mark.parametrize("mode, outermost", [
    ("large", "main"), ("large_in_thread", "start_thread")])
def test_a_stack_of_200_kib_is_whole_by_default(user, bpf, mode, outermost):
    user.record("stacks", mode, 200)
    info, found = user.json("show"), user.stacks().under("descend")
    # A ring that is full before it has grown takes the top of each stack alone.
    whole = found.whole().under(outermost, "with_large_frame", "descend").total()
    assert whole >= found.total() - info["shortenedStacks"] and whole > found.total() / 2
    assert found.total() >= fewest_samples(user)


def test_a_stack_past_the_limit_is_cut(user):
    user.record("stacks", "large", 300)
    found = user.stacks().under("descend")
    assert found == found.under("[truncated]") and found.total() >= fewest_samples(user)


def test_a_fibers_stack_is_followed_to_its_start(user):
    user.record("stacks", "fiber")
    found = user.stacks().whole().under("in_fiber", *["descend"] * 51)
    assert found.total() + user.json("show")["shortenedStacks"] >= fewest_samples(user) and found


def test_a_larger_copy_makes_it_whole(daemon_without_bpf, new_user):
    user = new_user(daemon_without_bpf)
    user.record("--call-graph", "dwarf,64K", "stacks", "deep")
    assert_whole(user, "main", "deep", "descend", seconds=SECONDS)


def test_a_stack_past_the_frame_limit_is_cut(user):
    user.record("--call-graph", "dwarf,64K", "stacks", "many_frames")
    cut = user.stacks().under("[truncated]", "descend_lightly")
    assert cut.total() >= fewest_samples(user)
    assert max(map(len, cut)) == 2 + 1024


def test_call_graph_fp_follows_frame_pointers(user, folder):
    program = compile_program(folder / "framed", "stacks.c", "-fno-omit-frame-pointer")
    user.record("--call-graph", "fp", program, "deep")
    stacks = user.stacks()
    assert stacks.whole().under("main", "deep").total() >= fewest_samples(user)
    # The kernel stops at 127 frames.
    assert stacks.under("[truncated]", *["descend"] * 100).total() >= fewest_samples(user)


def test_call_graph_fp_admits_when_there_are_none(user):
    assert "--call-graph dwarf" in user.ctl("record", "--call-graph=fp", "stacks", "deep").stderr


def test_call_graph_none_keeps_the_leaf(user):
    user.record("--call-graph", "none", "spin", SECONDS)
    stacks = user.stacks()
    assert stacks[("spin", "spin")] >= fewest_samples(user)
    assert max(map(len, stacks)) == 2
