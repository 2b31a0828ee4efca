# SPDX-License-Identifier: LGPL-2.1-or-later
"""Lua, SQLite and bzip2 from Debian's sources, each with one input to train on and one to time."""
import collections
import pathlib
import shutil
import subprocess

HERE = pathlib.Path(__file__).resolve().parent
SOURCES = ("deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
           "http://deb.debian.org/debian bookworm main\n")

Subject = collections.namedtuple("Subject", "sources flags train test")


def run(*command, **options):
    subprocess.run([str(word) for word in command], check=True, **options)


def fetch(folder):
    """With package lists of its own, so that the machine's stay as they are."""
    (folder / "apt/partial").mkdir(parents=True, exist_ok=True)
    (folder / "sources.list").write_text(SOURCES)
    apt = ["apt-get", "-qq", f"-oDir::Etc::SourceList={folder}/sources.list",
           "-oDir::Etc::SourceParts=/dev/null", f"-oDir::State::Lists={folder}/apt",
           f"-oDir::Cache={folder}/apt", "-oAPT::Sandbox::User=root"]
    quietly = dict(stdout=subprocess.DEVNULL)
    run(*apt, "update")
    run(*apt, "source", "lua5.4", "sqlite3", "bzip2", cwd=folder, **quietly)
    run(next(folder.glob("sqlite3-*/")) / "configure", "--disable-tcl", cwd=folder, **quietly)
    run("make", "sqlite3.c", cwd=folder, **quietly)


def prepare(folder):
    if not (folder / "sqlite3.c").exists():
        fetch(folder)
    lua, sqlite, bzip2 = (next(folder.glob(name + "-*/"))
                          for name in ("lua5.4", "sqlite3", "bzip2"))
    (folder / "lua5.4-deb-multiarch.h").write_text('#define DEB_HOST_MULTIARCH "none"\n')
    for script in HERE.glob("*.lua"):
        shutil.copy(script, folder)
    scripts = b"".join(path.read_bytes() for path in sorted(sqlite.glob("test/*.test")))
    (folder / "scripts.txt").write_bytes(scripts[:6 << 20])

    return {
        "lua": Subject([path for path in sorted(lua.glob("src/*.c")) if path.name != "luac.c"],
                       ["-DLUA_USE_POSIX", f"-I{folder}", "-lm"],
                       [folder / "train.lua"], [folder / "test.lua"]),
        "sqlite": Subject([folder / "sqlite3.c", sqlite / "test/speedtest1.c"],
                          ["-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION",
                           "-DSQLITE_TEMP_STORE=3", f"-I{folder}", "-lm"],
                          ["--memdb", "--size", "45"],
                          ["--memdb", "--size", "25", "--primarykey", "--notnull"]),
        "bzip2": Subject([bzip2 / f"{name}.c" for name in "blocksort huffman crctable randtable "
                          "compress decompress bzlib bzip2".split()], [],
                         ["-c", folder / "sqlite3.c"], ["-c", folder / "scripts.txt"]),
    }
