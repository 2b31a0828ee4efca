# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the benchmarks share: cgroups that count CPU time and memory, a daemon, and ratios."""
import atexit
import collections
import contextlib
import functools
import json
import os
import pathlib
import re
import shutil
import socket
import sqlite3
import statistics
import subprocess
import tempfile
import time
import uuid

SOURCE = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("PROFD_BUILD_DIR", SOURCE)).resolve()
PROFCTL = BUILD / "client/profctl"
MIB = 1 << 20
BPF_MAP_TYPE_RINGBUF = 27
COMPILE = f"g++ -std=c++17 -O2 -c {SOURCE}/tests/programs/templates.cpp -o /dev/null"
QUIET = dict(stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

Cost = collections.namedtuple("Cost", "wall cpu memory")


def read_mappings(pid):
    mappings = []
    for words in map(str.split, open(f"/proc/{pid}/smaps")):
        if not words[0].endswith(":"):
            mappings.append({"name": " ".join(words[5:])})
        elif words[0] in ("Size:", "Rss:", "Pss:"):
            mappings[-1][words[0]] = int(words[1]) * 1024
    return mappings


def memory_of(pids, resident="Rss:"):
    """Resident bytes, with a library's once for each process; rings in full; memory files once."""
    total, files = 0, {}
    for pid in pids:
        with contextlib.suppress(OSError):
            for mapping in read_mappings(pid):
                if "bpf-map" in mapping["name"]:
                    total += mapping["Size:"] // 2  # a BPF ring is mapped twice in a row
                elif "memfd:" not in mapping["name"]:
                    total += mapping["Size:" if "perf_event" in mapping["name"] else resident]
            for link in pathlib.Path(f"/proc/{pid}/fd").iterdir():
                if "memfd:" in os.readlink(link):
                    files[link.stat().st_ino] = 512 * link.stat().st_blocks
    return total + sum(files.values())


def share_of_memory(pids):
    """As memory_of(), but with a library's pages divided among the processes that map them."""
    return memory_of(pids, "Pss:")


def kernel_memory_of(pids):
    """Their page tables and kernel stacks, and the BPF programs and maps other than rings."""
    total = 0
    for pid in pids:
        status = dict(line.split(":", 1) for line in open(f"/proc/{pid}/status"))
        total += 1024 * int(status["VmPTE"].split()[0]) + 16384 * int(status["Threads"])
        for path in pathlib.Path(f"/proc/{pid}/fdinfo").iterdir():
            info = dict(line.split(":", 1) for line in open(path) if ":" in line)
            if int(info.get("map_type", 0)) != BPF_MAP_TYPE_RINGBUF:
                total += int(info.get("memlock", 0))
    return total


@functools.cache
def parent_cgroup():
    """All of a benchmark's cgroups are in this one, so no event of profd's is on the machine."""
    mount = subprocess.check_output(["findmnt", "-nft", "cgroup2", "-o", "TARGET"], text=True)
    folder = pathlib.Path(mount.strip(), f"bench-{os.getpid()}")
    folder.mkdir()
    atexit.register(folder.rmdir)
    return folder


class Cgroup:
    def __init__(self, name):
        self.folder = parent_cgroup() / name
        self.folder.mkdir()

    def prefix(self):
        """Runs the command that follows it in this cgroup."""
        return ["sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', self.folder]

    def spawn(self, *command):
        return subprocess.Popen([*self.prefix(), *map(str, command)], stderr=subprocess.DEVNULL)

    def seconds(self):
        return int((self.folder / "cpu.stat").read_text().split()[1]) / 1e6

    def pids(self):
        return (self.folder / "cgroup.procs").read_text().split()

    def memory(self):
        return memory_of(self.pids())

    def remove(self):
        (self.folder / "cgroup.kill").write_text("1")
        while self.pids():
            time.sleep(0.05)
        self.folder.rmdir()


def start(*command, **options):
    process = subprocess.Popen([str(word) for word in command], **{**QUIET, **options})
    process.began = time.perf_counter()
    return process


def finish(process, meanwhile=None):
    """The cost of a process and its descendants. MEANWHILE is called four times a second."""
    while not (ended := os.wait4(process.pid, os.WNOHANG if meanwhile else 0))[0]:
        meanwhile()
        time.sleep(0.25)
    _, process.returncode, usage = ended
    assert process.returncode == 0, process.args
    return Cost(time.perf_counter() - process.began, usage.ru_utime + usage.ru_stime, None)


def cost(*command):
    """A child of this process would start with our own peak of memory."""
    with tempfile.NamedTemporaryFile("r") as file:
        spent = finish(start("/usr/bin/time", "-f", "%M", "-o", file.name, *command))
        return spent._replace(memory=int(file.read()) * 1024)


def timed(name, command):
    return ["bash", "-c", f"{command}; times > '{name}.times'"]


def seconds_of(name):
    """The own CPU time of a command that was timed()."""
    return sum(60 * float(minutes) + float(seconds)
               for minutes, seconds in re.findall(r"(\d+)m([\d.]+)s", open(name + ".times").read()))


def cpu_slowdowns(wrappers, command):
    """By how many percent each wrapper raises the command's own CPU time.

    All copies share one CPU at the same time, and so meet the same drift. Each has a cgroup of its
    own, or profd's timer would interrupt the others too."""
    cpu = max(os.sched_getaffinity(0))
    groups = {tool: Cgroup("under-" + tool) for tool in ["plain", *wrappers]}
    for process in [start(*group.prefix(), *wrappers.get(tool, []), "taskset", "-c", cpu,
                          *timed(tool, command)) for tool, group in groups.items()]:
        finish(process)
    for group in groups.values():
        group.remove()
    return {tool: 100 * (seconds_of(tool) / seconds_of("plain") - 1) for tool in wrappers}


def wall_slowdowns(wrappers, command):
    """By how many percent each wrapper raises the wall time. The copies run one after another."""
    seconds = {tool: finish(start(*wrappers.get(tool, []), *command.split())).wall
               for tool in ["plain", *wrappers]}
    return {tool: 100 * (seconds[tool] / seconds["plain"] - 1) for tool in wrappers}


def ask(*arguments):
    return json.loads(subprocess.check_output([PROFCTL, *map(str, arguments), "--json"],
                                              stderr=subprocess.DEVNULL))


def is_listening(path):
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(path)) == 0


@contextlib.contextmanager
def daemon(folder, settings=""):
    """Yields the cgroup that holds profd and its helpers."""
    group = Cgroup("profd")
    (folder / "conf").write_text("keep_free = 0\n" + settings)
    os.environ["PROFD_SOCKET"] = str(folder / "socket")
    process = group.spawn(BUILD / "daemon/profd", "--socket", folder / "socket", "--state-dir",
                          folder / "state", "--config", folder / "conf")
    try:
        while not is_listening(folder / "socket"):
            assert process.poll() is None, "profd has ended"
            time.sleep(0.01)
        yield group
    finally:
        process.terminate()
        process.wait()
        group.remove()


@contextlib.contextmanager
def scratch():
    """Runs in a new folder, and in a new cgroup, where the timers of recordings will be."""
    group = Cgroup(f"own-{uuid.uuid4()}")
    before = pathlib.Path("/proc/self/cgroup").read_text().split("0::/")[1].strip()
    (group.folder / "cgroup.procs").write_text("0")
    try:
        with tempfile.TemporaryDirectory(prefix="profd-bench-", dir="/var/tmp") as name:
            with contextlib.chdir(name):
                yield pathlib.Path(name)
    finally:
        (parent_cgroup().parent / before / "cgroup.procs").write_text("0")
        group.remove()


def compile_helper(name, *flags):
    subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", "-pthread", f"-I{SOURCE}", "-o", name,
                    f"{SOURCE}/tests/bench/{name}.c", *flags], check=True)


def clone_recording(original, name, **changes):
    """A copy that counts as another recording."""
    with contextlib.closing(sqlite3.connect(shutil.copy(original, name))) as db, db:
        db.execute("PRAGMA synchronous = OFF")
        db.execute("DROP TABLE IF EXISTS checksum")
        db.execute("UPDATE info SET json = json_patch(json, ?)",
                   [json.dumps({"uuid": str(uuid.uuid4()), **changes})])
    return name


def spread(values, form=".1f"):
    """The median, and the range."""
    values = sorted(values)
    middle = format(statistics.median(values), form)
    return middle if len(values) == 1 else f"{middle} ({values[0]:{form}} to {values[-1]:{form}})"


def row(title, text):
    print(f"  {title:<34}{text}", flush=True)


def compare(title, ours, theirs, unit, scale=1):
    """Each pair is of one round."""
    medians = (f"{statistics.median(values) / scale:.3g} {unit}" for values in (ours, theirs))
    row(title, f"perf / profd = {spread(b / a for a, b in zip(ours, theirs))}; "
               "profd {}, perf {}".format(*medians))
