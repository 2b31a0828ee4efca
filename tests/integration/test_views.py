# SPDX-License-Identifier: LGPL-2.1-or-later
"""Views of what the kernel really sampled. tests/offline has their logic, on fixed recordings."""
import bounds
from harness import PROGRAMS, compile_program, line_of, shares_of


def share(user, expected, samples):
    """Of so many samples of the last recording."""
    info = user.json("show")
    return bounds.share(expected, samples, samples / info["frequency"],
                        info["lost"] + info["thinnedSamples"])


def test_a_tail_call_takes_its_callers_place(user):
    expected = shares_of(user.record("causes", "tail_call"))
    report = user.json("report", "--callers", "tail_call")
    callees = {row["name"]: row for row in report["callees"]}
    for name in expected:
        assert callees[name]["ofFunction"] == share(user, expected[name],
                                                    report["function"]["totalSamples"])


def test_inlined_calls_and_lines_have_the_shares_that_the_program_timed(user):
    expected = shares_of(user.record("causes", "inlining"))
    assert "inner_part" not in user.rows()

    lines = user.rows("--by", "line", "--function", "inlining")
    samples = user.rows()["inlining"]["totalSamples"]
    for name in expected:
        row = lines[f"{PROGRAMS}/causes.c:{line_of('line: ' + name)}"]
        assert (row["total"], row["function"]) == (share(user, expected[name], samples), name)


def test_annotate_tells_how_often_a_branch_is_taken(user, emulation):
    user.record("--branches=emulated", "causes", "branching")
    taken, = [one["taken"] for one in user.json("annotate", "branching")["instructions"]
              if one.get("line") == line_of("line: branch") and "taken" in one]
    assert min(taken, 1 - taken) == bounds.share(0.25, user.json("show")["traces"])


UNIT = """
#include <sys/mman.h>
#include <unistd.h>

__attribute__((noipa)) static void touch(char *memory, long size, long page)
{
    for (long at = 0; at < size; at += page)
        memory[at] = 1;
}

void NAME(long pages)
{
    long page = getpagesize(), size = pages * page;
    char *memory = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise(memory, size, MADV_NOHUGEPAGE);
    touch(memory, size, page);
}
"""
MAIN = "void a(long), b(long); int main(int n, char **words) { a(300); b(100 * n); return 0; }"


def test_static_functions_of_one_name_are_recorded_with_their_files(user, folder):
    """Each page is one sample. The second build has the two functions in the other order."""
    for name in "ab":
        (folder / f"{name}.c").write_text(UNIT.replace("NAME", name))
    (folder / "main.c").write_text(MAIN)
    for name, order, words in ("old", "ab", []), ("new", "ba", ["more"]):
        program = compile_program(folder / name, folder / "main.c", "-fno-toplevel-reorder",
                                  *(folder / f"{unit}.c" for unit in order))
        user.record("-o", name, "-e", "page-faults:u", "-c", 1, "--call-graph=none", program,
                    *words)

    # A function's own code may take one more fault to come in.
    changes = {row["name"]: (row["before"], row["after"])
               for row in user.json("diff", "old", "new")["rows"] if "touch" in row["name"]}
    assert changes.keys() == {"touch (a.c)", "touch (b.c)"}
    for name, pages in ("touch (a.c)", (300, 300)), ("touch (b.c)", (100, 200)):
        assert all(n <= faults <= n + 1 for n, faults in zip(pages, changes[name])), changes
