# SPDX-License-Identifier: LGPL-2.1-or-later
"""Functions of one name in one binary."""
import itertools

import pytest

from compiled import Program, build, run
from outputs import members, page_stacks, pprof, tree
from recordings import Recording


def twins(*functions, build_id="01", name="helper"):
    """Each function is (file, start, samples), and has a segment and a caller of its own."""
    recording = Recording()
    binary = recording.binary("/opt/made-up/p", "build-id:" + 20 * build_id)
    thread = recording.thread(recording.process("p"))
    for number, (file, start, n) in enumerate(functions):
        stack = [binary.symbol(f"caller{number}"), binary.symbol(name, start, 16, file)]
        recording.sample(thread, stack, n).end_segment()
    return recording


A_AND_B = ("a.c", 0x100, 3), ("b.c", 0x200, 1)


@pytest.mark.parametrize("functions, expected", [
    (A_AND_B, {"helper (a.c)": 3, "helper (b.c)": 1}),
    ([("a.c", 0x100, 3), ("a.c", 0x100, 1)], {"helper": 4}),
    ([("", 0x100, 3), ("b.c", 0x200, 1)], {"helper": 3, "helper (b.c)": 1}),
    ([("", 0x100, 3), ("", 0x200, 1)], {"helper (0x100)": 3, "helper (0x200)": 1}),
    ([("u.c", 0x100, 3), ("u.c", 0x200, 1), ("b.c", 0x300, 2), ("u.c", 0x100, 4)],
     {"helper (u.c, 0x100)": 7, "helper (u.c, 0x200)": 1, "helper (b.c)": 2})])
def test_a_name_gets_what_it_takes_to_tell_it_from_its_twin(profctl, functions, expected):
    recording = twins(*functions)
    assert profctl.rows(recording) == profctl.rows(recording, "--by", "line") == expected
    for name in expected.keys() - {"helper"}:
        assert sum(profctl.rows(recording, "--function", name).values()) == expected[name]
    assert profctl.rows(recording, "--function", "helper") == expected


def test_every_view_and_export_tells_them_apart(profctl):
    recording = twins(*A_AND_B)
    stacks = {"caller0;helper (a.c)": 3, "caller1;helper (b.c)": 1}
    whole = {"p;" + stack: n for stack, n in stacks.items()}
    assert profctl.folded(recording) == whole
    assert pprof(profctl, recording).stacks(0) == stacks
    assert page_stacks(profctl("export", recording, "--format=html")) == {
        stack: 1000 * n for stack, n in whole.items()}
    assert tree(profctl.json("report", recording, "--tree")).keys() > whole.keys()
    assert profctl.sql("SELECT function, count(*) FROM named_samples GROUP BY 1", recording) == [
        ("helper (a.c)", 3), ("helper (b.c)", 1)]
    profctl("export", recording, twins(*A_AND_B), "--format=profd", "-o", "merged")
    assert profctl.rows("merged") == {"helper (a.c)": 6, "helper (b.c)": 2}


def test_callers_takes_the_one_that_is_named_or_else_the_heaviest(profctl):
    recording = twins(*A_AND_B)
    for name, caller in ("helper (b.c)", {"caller1": 1}), ("helper", {"caller0": 3}):
        report = profctl.json("report", recording, "--callers", name)
        assert members(report["callers"], "totalSamples") == caller
    assert "'helper (b.c)'" in profctl.run("report", recording, "--callers", "helper").stderr


def test_a_recording_without_files_merges_with_one_of_the_same_build(profctl):
    old, new = twins(("", 0x100, 10), ("", 0x200, 20)), twins(*A_AND_B)
    assert profctl.rows(old, new) == profctl.rows(new, old) == {
        "helper (a.c)": 13, "helper (b.c)": 21}


@pytest.mark.parametrize("symbols, name", [
    ([("_ZN4MeshC1Ev", ""), ("_ZN4MeshC2Ev", "")], "Mesh::Mesh()"),
    ([("puts@plt", ""), ("puts@plt", "")], "puts@plt"),
    ([("_ZN4core4drop17h0123456789abcdefE", "p.1-cgu.0"),
      ("_ZN4core4drop17hfedcba9876543210E", "p.1-cgu.1")], "core::drop")])
def test_several_bodies_of_one_function_share_a_row(profctl, symbols, name):
    recording = Recording()
    binary, thread = recording.binary("/p"), recording.thread(recording.process("p"))
    for start, (symbol, file) in enumerate(symbols, 1):
        recording.sample(thread, [binary.symbol(symbol, 256 * start, file=file)])
    assert profctl.rows(recording) == {name: 2}


def test_a_static_cpp_function_is_not_the_global_one_of_its_name(profctl):
    one, other = twins(("", 0x100, 3), name="_Z1fi"), twins(("b.c", 0x200, 1), name="_ZL1fi")
    assert profctl.rows(one, other) == profctl.rows(other, one) == {"f(int)": 3, "f(int) (b.c)": 1}


def test_functions_of_one_name_in_two_binaries_are_no_twins(profctl):
    one, other = twins(("a.c", 0x100, 3)), twins(("b.c", 0x200, 1), build_id="02")
    assert profctl.folded(one, other) == {"p;caller0;helper": 4}


def compared(profctl, before, after, *options):
    return {row["name"]: (row["before"] / 1e6, row["after"] / 1e6)
            for row in profctl.json("diff", before, after, *options)["rows"]}


@pytest.mark.parametrize("before, after, expected", [
    (A_AND_B, [("b.c", 0x150, 2), ("a.c", 0x250, 6)],
     {"helper (a.c)": (3, 6), "helper (b.c)": (1, 2)}),
    (A_AND_B[:1], [("b.c", 0x150, 2), ("a.c", 0x250, 6)],
     {"helper (a.c)": (3, 6), "helper (b.c)": (0, 2)}),
    (A_AND_B[:1], [("moved.c", 0x150, 2)], {"helper": (3, 2)}),
    ([("", 0x100, 3)], [("a.c", 0x150, 2)], {"helper": (3, 2)}),
    ([("", 0x200, 1), ("", 0x100, 3)], [("a.c", 0x300, 6), ("b.c", 0x400, 2)],
     {"helper (#1)": (3, 6), "helper (#2)": (1, 2)}),
    ([("u.c", 0x100, 3), ("u.c", 0x200, 1)], [("u.c", 0x300, 2), ("u.c", 0x200, 6)],
     {"helper (u.c, #1)": (3, 6), "helper (u.c, #2)": (1, 2)})])
def test_diff_matches_each_with_itself_in_another_build(profctl, before, after, expected):
    assert compared(profctl, twins(*before), twins(*after, build_id="02")) == expected


def test_diff_matches_a_compilers_copy_with_the_function_of_its_file(profctl):
    before = twins(*A_AND_B)
    after = twins(("a.c", 0x500, 5), ("b.c", 0x400, 7), build_id="02", name="helper.isra.0")
    assert compared(profctl, before, after) == {"helper (a.c)": (3, 5), "helper (b.c)": (1, 7)}
    assert compared(profctl, before, after, "--function", "helper (b.c)") == {
        "helper (b.c)": (1, 7)}
    assert page_stacks(profctl("diff", before, after, "--format=html")) == {
        "caller0;helper (a.c)": (5000, 3000), "caller1;helper (b.c)": (7000, 1000)}


def test_diff_takes_a_global_function_and_its_local_part_for_one(profctl):
    whole, part = twins(("", 0x100, 3)), twins(("a.c", 0x80, 1), name="helper.cold")
    assert compared(profctl, whole, part) == {"helper": (3, 1)}
    assert compared(profctl, part, whole) == {"helper": (1, 3)}


def with_symbols(build_id, *symbols):
    """Each symbol is (name, file, samples)."""
    recording = Recording()
    binary = recording.binary("/opt/made-up/p", "build-id:" + 20 * build_id)
    thread = recording.thread(recording.process("p"))
    for start, (name, file, n) in enumerate(symbols, 1):
        recording.sample(thread, [binary.symbol(name, 256 * start, 16, file)], n)
    return recording


GCC_LTO = [("f.lto_priv.0", "", 2), ("f.lto_priv.1", "", 1), ("f.lto_priv.0.cold", "", 1)]
GCC_LTO_RELINKED = [("f.lto_priv.0", "", 1), ("f.lto_priv.1", "", 3)]
GCC_LTO_CLONES = [("f.constprop.0", "", 3), ("f.constprop.1", "", 1)]
CLANG_LTO = [("f", "ld-temp.o", 3), ("f.17", "ld-temp.o", 1)]
WITHOUT_LTO = [("f", "a.c", 3), ("f", "b.c", 1)]


@pytest.mark.parametrize("before, after", itertools.permutations(
    [GCC_LTO, GCC_LTO_RELINKED, GCC_LTO_CLONES, CLANG_LTO, WITHOUT_LTO], 2))
def test_diff_sums_the_twins_that_lto_leaves_it_no_way_to_match(profctl, before, after):
    assert compared(profctl, with_symbols("01", *before), with_symbols("02", *after)) == {
        "f": (4, 4)}


def test_the_gate_sees_one_twin_grow_while_the_other_shrinks(profctl):
    before = twins(("a.c", 0x100, 300), ("b.c", 0x200, 100))
    after = twins(("a.c", 0x300, 100), ("b.c", 0x400, 300), build_id="02")
    assert "helper (b.c) grew by 200.0%" in profctl.error("diff", before, after, "--fail-above", 5)


UNIT = """
extern volatile int sink;
static inline __attribute__((always_inline)) void inlined(void) { sink += %(n)d; }
__attribute__((noipa)) static void helper(void) { inlined(); }
void call_%(name)s(void) { helper(); sink++; }
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    directory = tmp_path_factory.mktemp("twins")
    for n, name in enumerate("ab", 1):
        (directory / f"{name}.c").write_text(UNIT % {"n": n, "name": name})
    (directory / "main.c").write_text("volatile int sink; int main(void) { return 0; }")
    return build(directory / "program", "-g", "a.c", "b.c", "main.c")


def sample_both(program, **options):
    """Three samples of a.c's inlined call, and one of b.c's."""
    recording = Recording()
    frame = program.add_to(recording, **options)
    thread = recording.thread(recording.process("p"))
    for name, start, size, file in program.symbols:
        if name == "helper":
            address = next(address for address, places in program.places(name).items()
                           if len(places) == 2 and start <= address < start + size)
            recording.sample(thread, [frame(address)], {"a.c": 3, "b.c": 1}[file])
    return recording


def test_a_symbol_table_that_turns_up_later_tells_them_apart(profctl, program):
    assert profctl.rows(sample_both(program, named=False)) == {"helper (a.c)": 3, "helper (b.c)": 1}


def test_inlined_calls_are_told_apart_by_the_file_that_defines_them(profctl, program):
    assert profctl.folded(sample_both(program), "--inline") == {
        "p;helper (a.c);inlined (a.c)": 3, "p;helper (b.c);inlined (b.c)": 1}


def test_annotate_lists_one_of_them(profctl, program):
    _, start, size, _ = next(one for one in program.symbols if one[::3] == ("helper", "b.c"))
    listing = profctl.json("annotate", "helper (b.c)", sample_both(program))
    assert [one["address"] for one in listing["instructions"]] == [
        address for address in program.instructions("helper") if start <= address < start + size]
    assert sum(one["samples"] for one in listing["instructions"]) == 1


def test_a_headers_function_has_one_row_wherever_it_is_inlined(profctl, program, tmp_path):
    lines = (UNIT % {"n": 1, "name": "%s"}).splitlines(keepends=True)
    (tmp_path / "shared.h").write_text("".join(lines[:3]))
    for name in "ab":
        (tmp_path / f"{name}.c").write_text('#include "shared.h"\n' + "".join(lines[3:]) % name)
    run("gcc", "-O2", "-g", "-o", "program", "a.c", "b.c", program.path.with_name("main.c"),
        cwd=tmp_path)
    assert profctl.rows(sample_both(Program(tmp_path / "program")), "--inline") == {"inlined": 4}
