# SPDX-License-Identifier: LGPL-2.1-or-later
"""A private daemon, users without a passwd entry, and readers for what profctl prints."""
import collections
import contextlib
import itertools
import json
import os
import pathlib
import shutil
import signal
import socket
import subprocess
import time

import bounds

SOURCE = pathlib.Path(__file__).resolve().parents[2]
BUILD = pathlib.Path(os.environ.get("PROFD_BUILD_DIR", SOURCE)).resolve()
PROGRAMS = SOURCE / "tests/programs"
SANITIZED = any(name in (BUILD / "daemon/profd").read_bytes()
                for name in (b"__asan_init", b"__tsan_init"))
INTERFACE = "io.profd.Profiler."
PIPES = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

# Seconds after which something is taken to hang. No test passes or fails by being quicker.
PATIENCE = 180

_uids = itertools.count(52000)


def wait_until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


def process_state(pid):
    """The fields of /proc/PID/stat that follow the name."""
    return pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()


def process_status(pid):
    """The fields of /proc/PID/status by name, each as a list of words."""
    lines = pathlib.Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, value in (line.split(":", 1) for line in lines)}


def children_named(pid, name, *pgrep_options):
    found = subprocess.run(["pgrep", "-P", str(pid), *pgrep_options, "-x", name],
                           capture_output=True).stdout
    return [int(child) for child in found.split()]


def cpu_seconds_of(pid):
    return sum(map(int, process_state(pid)[11:13])) / os.sysconf("SC_CLK_TCK")


def await_cpu_time(pid, seconds):
    """Until the process has used that much more. The kernel rounds each of its two parts down."""
    wanted = cpu_seconds_of(pid) + seconds + 2 / os.sysconf("SC_CLK_TCK")
    wait_until(lambda: cpu_seconds_of(pid) >= wanted)


def read_entries(directory, read):
    """Applies READ to each entry of a directory in /proc, but for those that vanish meanwhile."""
    results = []
    for entry in pathlib.Path(directory).iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            results.append(read(entry))
    return results


def descriptors_of(pid, kind):
    """The targets of the process's descriptors that have KIND in their names."""
    return [target for target in read_entries(f"/proc/{pid}/fd", os.readlink) if kind in target]


def thread_states(pid):
    return set(read_entries(f"/proc/{pid}/task", lambda thread: process_state(thread.name)[0]))


def freeze(pid):
    """Returns once all its threads have stopped."""
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: thread_states(pid) == {"T"})


@contextlib.contextmanager
def frozen(pid):
    """Keeps the process PID stopped for the block."""
    freeze(pid)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def run_while_frozen(pid, client):
    """Sends a line to the client's command, and keeps the process PID stopped until the command
    prints one. Returns that line."""
    with frozen(pid):
        print(file=client.stdin, flush=True)
        return client.stdout.readline()


@contextlib.contextmanager
def late_recorder(user, client):
    """Stops the user's recorder, and sends the line that lets the client's command end. The block
    starts when the sampler has sent its last record, and gets the sampler's pid."""
    sampler, recorder = (user.daemon.helper(name, user) for name in ("sampler", "recorder"))
    stream, = set(descriptors_of(sampler, "pipe")) & set(descriptors_of(recorder, "pipe"))

    def has_ended_its_stream():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            return not descriptors_of(sampler, stream)
        return True

    with frozen(recorder):
        print(file=client.stdin, flush=True)
        wait_until(has_ended_its_stream)
        yield sampler


def assert_no_sanitizer_report(text):
    assert "Sanitizer" not in text and "runtime error" not in text, text


def compile_program(output, source, *flags, compiler="gcc"):
    subprocess.run([compiler, "-O2", "-fomit-frame-pointer", "-pthread", "-o", output,
                    PROGRAMS / source, *flags], check=True)
    return output


def assert_coverage_is_that_of(rows, info):
    """ROWS are a report's, and INFO is what `show` prints for a finished recording of a clock.

    Coverage goes by the samples' weights, and not by their number. A sample stands for several
    periods if a recorder that was held up caused thinning, or, on some kernels, if it came late."""
    weight = sum(row["selfWeight"] for row in rows.values())
    n_samples = sum(row["selfSamples"] for row in rows.values())
    n_periods, rest = divmod(weight, 10**9 // info["frequency"])

    assert n_samples == info["samples"] - info["idleSamples"], info
    assert rest == 0 and n_periods >= n_samples, info
    assert abs(info["sampledSeconds"] - weight / 1e9) <= 1e-6, info
    assert abs(info["coverage"] - min(info["sampledSeconds"] / info["cpuSeconds"], 1)) <= 1e-6, info


def seconds_of(output):
    """What a program that times itself has printed."""
    return {name: float(value) for name, value in map(str.split, output.splitlines())}


def shares_of(output):
    seconds = seconds_of(output)
    return {name: value / sum(seconds.values()) for name, value in seconds.items()}


def line_of(comment):
    """In causes.c."""
    text = (PROGRAMS / "causes.c").read_text()
    return text[:text.index(f"/* {comment} */")].count("\n") + 1


class Daemon:
    def __init__(self, folder, config="", prefix=()):
        self.socket = folder / "socket"
        self.state = folder / "state"
        self.log = folder / "log"
        self.config = folder / "profd.conf"
        self.config.write_text(config if "keep_free" in config else config + "\nkeep_free = 0\n")
        self.command = [*prefix, BUILD / "daemon/profd", "--socket", self.socket,
                        "--state-dir", self.state, "--config", self.config]
        self.start()

    def start(self):
        # A helper that a killed daemon had just forked holds its socket and lock until it execs.
        wait_until(lambda: not self.accepts_connections())
        with open(self.log, "a") as log:
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stderr=log)
        wait_until(self.is_listening)

    def is_listening(self):
        assert self.process.poll() is None, self.log.read_text()
        return self.accepts_connections()

    def accepts_connections(self):
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def stop(self):
        self.process.terminate()
        status = self.process.wait(PATIENCE)
        assert_no_sanitizer_report(self.log.read_text())
        assert status == 0, self.log.read_text()

    def helper(self, name, user):
        """The pid of the user's one sampler or recorder."""
        def find():
            found = children_named(self.process.pid, "profd-" + name, "-u", str(user.uid))
            return len(found) == 1 and found[0]
        return wait_until(find)

    def collector(self):
        """The pid of the one that works, below the one that would start it again."""
        def find():
            return [child for first in children_named(self.process.pid, "profd-collector")
                    for child in children_named(first, "profd-collector")]
        return wait_until(find)[0]

    def file_of(self, recording):
        return self.state / "recordings" / recording / "recording.db"


class User:
    def __init__(self, daemon, tools, homes, uid=None, groups=()):
        self.daemon = daemon
        self.uid = next(_uids) if uid is None else uid
        self.home = homes / f"home-{next(_uids)}"
        self.home.mkdir(0o700)
        os.chown(self.home, self.uid, self.uid)
        self.started = []
        self.settings = dict(
            user=self.uid, group=self.uid, extra_groups=list(groups), cwd=self.home, text=True,
            errors="replace", env={"PATH": f"{tools}:/usr/bin:/bin:/usr/sbin", "TZ": "UTC",
                                   "PROFD_SOCKET": str(daemon.socket)})

    def run(self, *command, status=0, **extra):
        result = subprocess.run([str(word) for word in command], capture_output=True,
                                **{"timeout": PATIENCE, **self.settings, **extra})
        assert_no_sanitizer_report(result.stderr)
        assert status is None or result.returncode == status, result.stderr
        return result

    def spawn(self, *command, ready=False, **extra):
        process = subprocess.Popen([str(word) for word in command],
                                   **{**self.settings, **PIPES, "start_new_session": True, **extra})
        self.started.append(process)
        if ready:
            assert process.stdout.readline() == "ready\n", process.stderr.read()
        return process

    def end_processes(self):
        for process in self.started:
            if process.poll() is None:
                os.killpg(process.pid, 9)
            process.wait()

    def ctl(self, *arguments, **extra):
        return self.run("profctl", *arguments, **extra)

    def fails(self, *arguments, status=1):
        result = self.ctl(*arguments, status=status)
        assert result.stdout == ""
        return result.stderr

    def json(self, *arguments):
        return json.loads(self.ctl(*arguments, "--json").stdout)

    def record(self, *arguments, **extra):
        """Returns what the command printed."""
        return self.ctl("record", *arguments, **extra).stdout

    def start(self, process, *options):
        return self.ctl("start", "--pid", process.pid, *options).stdout.strip()

    def rows(self, *arguments):
        return {row["name"]: row for row in self.json("report", *arguments)["rows"]}

    def stacks(self, *arguments):
        return Stacks(self.ctl("export", "--format", "folded", *arguments).stdout)

    def bounds(self, *recording):
        return bounds.Recording(self.json("show", *recording))

    def take(self, path, name=None):
        """Gives the user a copy of a file."""
        copy = pathlib.Path(shutil.copy(path, self.home / (name or path.name)))
        os.chown(copy, self.uid, self.uid)
        return copy

    def connect(self):
        """The kernel notes the effective ids of whoever connects."""
        os.setegid(self.uid)
        os.seteuid(self.uid)
        try:
            return Varlink(self.daemon.socket)
        finally:
            os.seteuid(0)
            os.setegid(0)


class Stacks(collections.Counter):
    """Folded stacks: sample counts by tuple of frames, the process first."""

    def __init__(self, text=""):
        super().__init__()
        for line in text.splitlines():
            stack, count = line.rsplit(" ", 1)
            self[tuple(stack.split(";"))] += int(count)

    def where(self, condition):
        result = Stacks()
        result.update({stack: count for stack, count in self.items() if condition(stack)})
        return result

    def under(self, *frames):
        """Those that have these frames, in this order."""
        return self.where(lambda stack: all(frame in rest for rest in [iter(stack)]
                                            for frame in frames))

    def own(self, function):
        """Those that the function's own clock counts: in it, or in the kernel on its behalf."""
        def is_own(stack):
            return function in stack and all(
                frame.endswith("_[k]") or "clock_gettime" in frame or "vdso" in frame
                for frame in itertools.takewhile(function.__ne__, reversed(stack)))
        return self.where(is_own)

    def whole(self):
        return self.where(lambda stack: "[truncated]" not in stack and "[guessed]" not in stack)


class Varlink:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self.socket.connect(str(path))
        self.input = b""

    def send(self, method, parameters=None, **flags):
        name = method if "." in method else INTERFACE + method
        message = {"method": name, "parameters": parameters or {}, **flags}
        self.socket.sendall(json.dumps(message).encode() + b"\0")

    def receive(self):
        """None at the end of the connection."""
        while b"\0" not in self.input:
            try:
                data = self.socket.recv(1 << 16)
            except ConnectionResetError:
                data = b""
            if not data:
                return None
            self.input += data
        message, self.input = self.input.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, parameters=None, **flags):
        self.send(method, parameters, **flags)
        return self.receive()
