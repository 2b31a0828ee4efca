# SPDX-License-Identifier: LGPL-2.1-or-later
"""Programs from Debian's sources, each with one input to train on and another to time."""
import collections
import json
import os
import pathlib
import random
import re
import shlex
import shutil
import subprocess

HERE = pathlib.Path(__file__).resolve().parent
SOURCES = ("deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] "
           "http://deb.debian.org/debian bookworm main\n")
PYTHON_MODULES = ("*static*\nmath mathmodule.c\n_struct _struct.c\n_random _randommodule.c\n"
                  "_sha512 sha512module.c\nbinascii binascii.c\n_opcode _opcode.c\n"
                  "_contextvars _contextvarsmodule.c\n_heapq _heapqmodule.c\n")

# UNITS maps each source file to its own flags. TRAIN and TEST are the program's arguments. BOLT
# cannot rewrite the functions that match COMPUTED_GOTOS.
Subject = collections.namedtuple("Subject", "units libraries train test computed_gotos",
                                 defaults=[None])


def run(*command, **options):
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          stdout=subprocess.PIPE, **options).stdout


def fetch(folder, package):
    """Returns the unpacked source. The machine's own package lists stay as they are."""
    apt = ["apt-get", "-qq", f"-oDir::Etc::SourceList={folder}/sources.list",
           "-oDir::Etc::SourceParts=/dev/null", f"-oDir::State::Lists={folder}/apt",
           f"-oDir::Cache={folder}/apt", "-oAPT::Sandbox::User=root"]
    if not (folder / "apt").exists():
        (folder / "apt/partial").mkdir(parents=True)
        (folder / "sources.list").write_text(SOURCES)
        run(*apt, "update")
    if not list(folder.glob(package + "-*/")):
        run(*apt, "source", package, cwd=folder)
    return next(folder.glob(package + "-*/"))


def lua(folder):
    source = fetch(folder, "lua5.4")
    (folder / "lua5.4-deb-multiarch.h").write_text('#define DEB_HOST_MULTIARCH "none"\n')
    return Subject({path: ["-DLUA_USE_POSIX", f"-I{folder}"]
                    for path in sorted(source.glob("src/*.c")) if path.name != "luac.c"},
                   ["-lm"], [folder / "train.lua"], [folder / "test.lua"], "luaV_execute.*")


def sqlite(folder):
    source = fetch(folder, "sqlite3")
    if not (source / "sqlite3.c").exists():
        run("./configure", "--disable-tcl", cwd=source)
        run("make", "sqlite3.c", cwd=source)
    flags = ["-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION", "-DSQLITE_TEMP_STORE=3",
             f"-I{source}"]
    return Subject({source / "sqlite3.c": flags, source / "test/speedtest1.c": flags}, ["-lm"],
                   ["--memdb", "--size", "45"],
                   ["--memdb", "--size", "25", "--primarykey", "--notnull"])


def join_files(path, files, size):
    path.write_bytes(b"".join(file.read_bytes() for file in sorted(files))[:size])
    return path


def bzip2(folder):
    source, texts = fetch(folder, "bzip2"), fetch(folder, "sqlite3")
    names = "blocksort huffman crctable randtable compress decompress bzlib bzip2".split()
    return Subject({source / f"{name}.c": [] for name in names}, [],
                   ["-c", join_files(folder / "code.txt", texts.glob("src/*.c"), 8 << 20)],
                   ["-c", join_files(folder / "scripts.txt", texts.glob("test/*.test"), 12 << 20)])


def write_orders(path, seed, n):
    generator = random.Random(seed)
    words = ["".join(generator.choices("abcdefghilmnoprstu", k=generator.randint(3, 9)))
             for _ in range(300)]

    def item():
        return {"name": generator.choice(words), "price": generator.randrange(10000) / 100,
                "count": generator.randint(1, 9)}

    path.write_text(json.dumps([
        {"id": i, "paid": generator.random() < 0.7, "note": " ".join(generator.sample(words, 6)),
         "customer": {"name": generator.choice(words), "city": generator.choice(words[:40])},
         "items": [item() for _ in range(generator.randint(1, 5))]} for i in range(n)], indent=1))
    return path


def jq(folder):
    source = fetch(folder, "jq") / "src"
    (source / "version.h").write_text('#define JQ_VERSION "1.6"\n')
    (source / "builtin.inc").write_text("".join(
        json.dumps(line) + "\n" for line in (source / "builtin.jq").read_text().splitlines(True)))
    flags = [f"-I{source.parent}", "-D_GNU_SOURCE", "-DIEEE_8087", "-DHAVE_ALLOCA_H",
             "-DHAVE_MEMMEM", "-DHAVE_ISATTY", "-DHAVE_STRPTIME", "-DHAVE___THREAD",
             "-DHAVE_MKSTEMP"]
    return Subject({path: flags for path in sorted(source.glob("*.c"))
                    if path.name != "inject_errors.c"}, ["-lm"],
                   ["-f", folder / "train.jq", write_orders(folder / "train.json", 1, 40000)],
                   ["-f", folder / "test.jq", write_orders(folder / "test.json", 2, 14000)])


def python(folder):
    """One build by CPython's Makefile generates its sources, and tells each file's flags."""
    source = fetch(folder, "python3.11")
    log = source / "commands"
    if not log.exists():
        run("./configure", f"--prefix={source}/installed", "OPT=-DNDEBUG -fwrapv", cwd=source)
        (source / "Modules/Setup.local").write_text(PYTHON_MODULES)
        run("make", "Makefile", cwd=source)
        log.write_text(run("make", "-j2", "python", cwd=source))
        (source / "installed/lib").mkdir(parents=True)
        (source / "installed/lib/python3.11").symlink_to(source / "Lib")
        (source / "Lib/lib-dynload").mkdir()
        run("./python", "-m", "compileall", "-q", "-x", "test", "Lib", cwd=source)

    commands = log.read_text().replace("\\\n", " ")
    linked = re.findall(r"^.* -o python .*", commands, re.M)[-1].split()
    units = {}
    for words in map(shlex.split, re.findall(r"^\S*gcc .*-c .*", commands, re.M)):
        if words[words.index("-o") + 1] in linked:
            units[source / next(word for word in words if word.endswith(".c"))] = [
                f"-I{source / word[2:]}" if word.startswith("-I") else word
                for word in words if re.match("-(I|D(?!USE_ZLIB)|std|fwrapv|fvisibility)", word)]
    return Subject(units, ["-lm"], ["-S", folder / "train.py"], ["-S", folder / "test.py"],
                   "_PyEval_EvalFrameDefault.*,sre_ucs._match.*")


def astyle(folder):
    """It trains on C, and is timed on C++ with another style."""
    source, texts = fetch(folder, "astyle"), fetch(folder, "sqlite3")
    own = b"".join(path.read_bytes() for path in sorted(source.glob("src/*.cpp")))
    (folder / "test.cpp").write_bytes(own * 12)
    return Subject({path: ["-DNDEBUG", "-std=c++11"] for path in sorted(source.glob("src/*.cpp"))},
                   [], ["--options=none", "--dry-run", "--style=kr", "--pad-oper",
                        *sorted(texts.glob("src/*.c"))],
                   ["--options=none", "--dry-run", "--style=gnu", "--pad-header",
                    "--align-pointer=name", folder / "test.cpp"])


SUBJECTS = {function.__name__: function for function in (python, sqlite, jq, lua, astyle, bzip2)}


def prepare(folder, name):
    os.makedirs(folder, exist_ok=True)
    shutil.copytree(HERE / "inputs", folder, dirs_exist_ok=True)
    return SUBJECTS[name](folder)
