# SPDX-License-Identifier: LGPL-2.1-or-later
"""push, and reading back with --fleet, against a real ClickHouse. Most recordings are fixed ones.
tests/offline has the tests that need no server."""
import collections
import contextlib
import itertools
import json
import os
import pty
import random
import re
import signal
import subprocess
import sys
import textwrap
import threading

import pytest

import clickhouse
from harness import BUILD, PROGRAMS, SOURCE, compile_program, wait_until

sys.path.append(str(SOURCE / "tests/offline"))
from fleet_recordings import random_recording  # noqa: E402
from offline import Profctl  # noqa: E402
from outputs import page_samples  # noqa: E402
from recordings import STARTED_USEC, Frame, Recording  # noqa: E402

pytestmark = pytest.mark.skipif(not clickhouse.PROGRAM, reason="needs clickhouse-server")

TOTALS = "samples", "truncatedStacks", "unattributed", "lost", "notSelected", "recordingCount"
EVERYTHING = "--since=2023-01-01"
DAY_USEC = 86400 * 10 ** 6
_databases = (f"test{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    running = clickhouse.Server(tmp_path_factory.mktemp("clickhouse") / "server")
    yield running
    running.kill()


@pytest.fixture
def database():
    return next(_databases)


@pytest.fixture
def fleet(server, database):
    return f"--fleet={server.url}/?database={database}"


@pytest.fixture
def profctl(tmp_path):
    return Profctl(tmp_path)


def spawn(profctl, *arguments, stderr=subprocess.PIPE):
    return subprocess.Popen(
        ["env", "--default-signal", BUILD / "client/profctl", *map(profctl.word, arguments)],
        cwd=profctl.directory, env=profctl.environment, stderr=stderr, text=True)


def log_in(profctl, account):
    profctl.environment.update(PROFD_FLEET_USER=account, PROFD_FLEET_PASSWORD=clickhouse.PASSWORD)


def summary(client, *arguments):
    """A report, without what only a file can tell."""
    report = client.json("report", *arguments)
    ignored = "pid", "processes", "selfError", "totalError"
    rows = [{key: value for key, value in row.items() if key not in ignored}
            for row in report["rows"]]
    return {key: report[key] for key in TOTALS}, sorted(rows, key=json.dumps)


def counted(n, function="main", **description):
    return Recording(**description).add(f"prog;{function}", n)


def test_a_live_recording_reads_back_the_same(user, fleet):
    user.record("--off-cpu", "-e", "cpu-clock,page-faults", "sh", "-c",
                "causes inlining; stacks deep; sleep 0.1; faults 500 0.01; true")
    assert user.json("push", fleet)["pushed"] == 1
    assert user.stacks(fleet) == user.stacks() and user.stacks().under("inlining")
    assert user.stacks(fleet, "--inline") == user.stacks("--inline") != user.stacks()
    for view in ["--event=all"], ["--by=line"], ["--by=process"], ["--binary=causes"]:
        assert summary(user, fleet, *view) == summary(user, *view), view
    assert user.json("list", fleet)[0] == {**user.json("list")[0],
                                           "bytes": pytest.approx(user.json("show")["bytes"])}


def test_bytes_calls_paths_and_wakers_read_back_the_same(user, fleet, bpf):
    user.record("--heap", "--syscalls", "--off-cpu", "sh", "-c",
                "allocations mixture; resources calls; resources locking; true")
    user.ctl("push", fleet)
    for event in ("heap-allocated", "heap-peak", "heap-leaked", "syscalls", "syscall-errors",
                  "syscall-time", "path-lookups", "wakers"):
        assert user.stacks(fleet, "-e", event) == user.stacks("-e", event) != {}, event
        assert summary(user, fleet, "-e", event) == summary(user, "-e", event), event
    assert user.json("report", fleet)["weightError"] == \
        pytest.approx(user.json("report")["weightError"], rel=0.07)
    for view in [], ["--by=syscall"], ["--by=path"], ["--by=waker"], ["--off-cpu"]:
        assert summary(user, fleet, *view) == summary(user, *view), view


def test_script_frames_and_nameless_functions_read_back_the_same(user, fleet, bpf):
    script = user.take(PROGRAMS / "timed.py")
    user.record("sh", "-c", "/usr/bin/python3 $0 plain; perl -e 'sub f { 1 for 1 .. 1e7 } f()'",
                script)
    user.ctl("push", fleet)
    assert user.stacks(fleet) == user.stacks()
    assert user.stacks().under(f"plain ({script})_[py]") and user.stacks().under("main::f_[pl]")
    for view in ([], ["--by=line"], ["--frames=script"], ["--frames=native"],
                 ["--frames=native", "--function=plain"]):
        assert summary(user, fleet, *view) == summary(user, *view), view
    assert user.ctl("export", fleet, "--format=folded", "--frames=native").stdout == (
        user.ctl("export", "--format=folded", "--frames=native").stdout)


@pytest.mark.parametrize("seed", range(2))
def test_every_view_of_a_fleet_equals_that_of_the_files(profctl, fleet, seed):
    files = [random_recording(3 * seed + number, host=f"host{number % 2}",
                              startedUsec=STARTED_USEC + number) for number in range(3)]
    profctl("push", fleet, *files)

    samples = collections.Counter(
        sample.thread.process.name for file in files for sample in file.samples
        if sample.thread and sample.event.name == "page-faults")
    rows = profctl.json("report", fleet, EVERYTHING, "--event=page-faults", "--by=process")["rows"]
    reported = collections.Counter()
    for row in rows:
        if row["name"] != "[unattributed]":
            reported[row["name"]] += row["selfSamples"]
    assert reported == samples

    for view in ([], ["--event=all"], ["--event=page-faults"], ["--off-cpu"], ["--tree"],
                 ["--by=object"], ["--by=process"], ["--by=host"], ["--function=descend"],
                 ["--process=cc1", "--binary=libz.so"], ["--thread=worker"]):
        assert summary(profctl, fleet, EVERYTHING, *view) == summary(profctl, *files, *view), view
    for view in [], ["--by=host"], ["--event=page-faults"], ["--off-cpu"], ["--thread=reader"]:
        assert profctl.folded(fleet, EVERYTHING, *view) == profctl.folded(*files, *view), view


def random_branches(program):
    """A recording of the program, with samples and emulated branch stacks at random instructions.
    Its addresses equal its file offsets."""
    generator, recording = random.Random(1), Recording()
    notes = subprocess.check_output(["readelf", "-n", program], text=True)
    binary = recording.binary(program, "build-id:" + re.search(r"Build ID: (\w+)", notes)[1])
    listing = subprocess.check_output(["objdump", "-dj.text", "--no-show-raw-insn", program],
                                      text=True)
    functions = [[Frame(binary, None, int(address, 16))
                  for address in re.findall(r"^ +(\w+):", text, re.MULTILINE)]
                 for text in listing.split("\n\n") if ">:" in text]
    thread = recording.find_thread("program")
    for _ in range(300):
        places = [generator.choice(function) for function in generator.choices(functions, k=3)
                  for _ in range(2)]
        start, first, second, third, fourth, end = itertools.chain.from_iterable(
            sorted(places[at:at + 2], key=lambda frame: frame.offset) for at in (0, 2, 4))
        recording.sample(thread, [start])
        recording.trace(thread, [(first, second), (third, fourth)], end, start=start,
                        instructions=generator.randrange(3, 50))
    return recording


@pytest.mark.parametrize("has_branches", [False, True])
def test_compilers_get_the_same_profiles(profctl, fleet, server, database, has_branches):
    program = compile_program(profctl.directory / "program", "feedback.c", "-g", "-fPIE", "-pie",
                              "-Wl,--build-id")
    recording = random_branches(program)
    if not has_branches:
        recording.traces.clear()
    profctl("push", fleet, recording)
    local, remote = profctl.directory / "local", profctl.directory / "remote"
    for name in "gcc", "llvm", "bolt":
        profctl("export", recording, "--format", name, "--binary", program, "-o", local)
        notes = profctl.run("export", fleet, "--format", name, "--binary", program, "-o", remote)
        assert local.read_bytes() == remote.read_bytes() and local.stat().st_size > 50
        assert ("samples with branch stacks" in notes.stderr) == has_branches

    # A fleet does not know when a function first ran.
    texts = []
    for selection in recording, fleet:
        profctl("pgo", "train", selection, "--min-samples=100", "--source-dir", PROGRAMS, "-o", "p")
        texts.append(re.sub(r" (first|samples)=\d+", "", (profctl.directory / "p").read_text()))
    assert texts[0] == texts[1] and ("branch-stacks" in texts[0]) == has_branches

    if has_branches:
        server.query(f"TRUNCATE TABLE {database}.spans")
        assert "rows were lost" in profctl.error("export", fleet, "--format=llvm", "--binary",
                                                 program)


def test_selections_and_groups(profctl, fleet):
    """Each recording has another power of ten of samples, so a sum tells which were read."""
    odd = "it's \\ \"x\"); DROP TABLE stacks; --\tü"
    old = counted(100, id="8", host="one", labels={"package": "zlib"},
                  startedUsec=STARTED_USEC - 3 * DAY_USEC)
    profctl("push", fleet, counted(1, id="7", host="one", labels={"package": odd}), old,
            counted(10, id="7", host=odd, labels={"package": "zlib"}, startedUsec=STARTED_USEC + 1))

    for selection, samples in (([EVERYTHING], 111), (["--label", f"package={odd}"], 1),
                               (["--label=package=zlib", "--since=2023-11-14"], 10),
                               (["--until=2023-11-13"], 100), (["--host=ONE"], 101),
                               (["7", "--host", odd], 10), ([], 10), ([old.info()["uuid"]], 100),
                               ([counted(1000)], 1000)):
        assert profctl.rows(fleet, *selection) == {"main": samples}, selection
    assert "give --host" in profctl.error("report", fleet, "7")
    assert "push it first" in profctl.error("report", fleet, "8", old, status=2)
    assert "no recording" in profctl.error("report", fleet, "--label=package=none")

    assert profctl.rows(fleet, EVERYTHING, "--by=host") == {"one": 101, odd: 10}
    assert profctl.rows(fleet, EVERYTHING, "--by=label:package") == {"zlib": 110, odd: 1}
    assert {row["name"]: row["recordings"]
            for row in profctl.json("list", fleet, "--by=label:package")} == {odd: 1, "zlib": 2}
    assert "\t" not in profctl("list", fleet)

    for name in "html", "pprof":
        profctl("export", fleet, EVERYTHING, "--by=host", "--format", name, "-o", name)
    html = (profctl.directory / "html").read_text()
    assert collections.Counter(one.thread["group"] for one in page_samples(html)).keys() == {
        "one", odd}


def test_a_diff_keeps_means_and_the_spread_of_runs(profctl, fleet):
    sides = {side: [counted(50 if i % every else 150, labels={"v": side}) for i in range(n)]
             for side, n, every in (("few", 4, 2), ("some", 5, 5), ("many", 80, 2))}
    profctl("push", fleet, *sum(sides.values(), []))

    def both(side):
        return (profctl.json("diff", fleet, "--label=v=few", "--vs", f"--label=v={side}"),
                profctl.json("diff", *sides["few"], "--vs", *sides[side]))
    remote, local = both("some")
    assert remote["whole"] == pytest.approx(local["whole"]) and remote["means"]
    assert remote["whole"]["ratio"] == pytest.approx(0.7)

    # The 32 runs that are kept apart are the first by uuid, so half of them are long, as in all.
    remote, local = both("many")
    assert remote["after"]["runs"] == 80 and remote["whole"]["ratio"] == pytest.approx(1)
    assert remote["whole"]["noise"] == pytest.approx(local["whole"]["noise"], rel=0.15)


def test_a_diffs_noise_is_close_to_that_of_the_files_though_periods_vary(profctl, fleet):
    """Weights within a factor of 2 are summed. That takes at most 1/9 from their mean square."""
    def run(label):
        recording = Recording(["page-faults"], labels={"v": label})
        for weight in range(1, 100):
            recording.add("prog;main", weight=weight ** 4)
        return recording

    before, after = run("before"), run("after")
    profctl("push", fleet, before, after)
    remote = profctl.json("diff", fleet, "--label=v=before", "--vs", "--label=v=after")
    local = profctl.json("diff", before, after)
    assert (8 / 9) ** 0.5 <= remote["whole"]["noise"] / local["whole"]["noise"] <= 1


def test_counters_can_be_read_with_sql(profctl, fleet, server, database):
    profctl("push", fleet, Recording(["page-faults"]).count("page-faults", 1234, 1000))
    assert server.query(f"SELECT counter_events[1], counter_values[1] FROM {database}.recordings"
                        ).split() == ["page-faults", "1234"]


def test_always_on_slices_keep_their_users(profctl, fleet):
    always_on = random_recording(1, alwaysOn=True, scope="all")
    profctl("push", fleet, counted(1), always_on)
    for view in ["--by=user"], ["--by=unit"], ["--unit=a", "--uid=77"]:
        assert (summary(profctl, fleet, "--always-on", EVERYTHING, *view) ==
                summary(profctl, always_on, *view))
    assert [info["samples"] for info in profctl.json("list", fleet)] == [1]


def test_the_timers_command_catches_up(new_daemon, new_user, server, database, tools, builds):
    daemon = new_daemon("admin_group = 51999\nalways_on = yes\nalways_on_slice = 1s\n"
                        f"always_on_cgroup = {builds.name}")
    builder, pusher = new_user(daemon), new_user(daemon, groups=[51999])
    unit = (SOURCE / "systemd/profd-push.service.in").read_text()
    script = re.search(r"-c '(.*)'", unit)[1].replace("$$", "$").replace("@bindir@", str(tools))
    url = f"{server.url}?database={database}"

    def run_timer(url, status):
        pusher.run("sh", "-c", script, status=status, env={
            **pusher.settings["env"], "PROFD_FLEET_URL": url, "PROFD_PUSH_SINCE": "7d"})

    builder.record("spin", 0.05)
    with clickhouse.relay(server, lambda path, forward: (403, b"Closed")) as closed:
        run_timer(closed, 1)
    builder.record("spin", 0.05)
    slices = wait_until(lambda: {one["uuid"] for one in pusher.json("list", "--always-on")
                                 if one["state"] == "done"})
    for _ in range(2):
        run_timer(url, 0)
    assert pusher.stacks("--fleet", url, "--since=1h") == builder.stacks("--since=1h")
    assert slices <= {one["uuid"] for one in pusher.json("list", "--fleet", url, "--always-on")}


def test_pushes_at_once_count_once(profctl, fleet, server, database):
    name, barrier = profctl.word(counted(7)), threading.Barrier(3, timeout=180)

    def together(path, forward):
        if "INSERT" in path:
            barrier.wait()
        return forward()
    with clickhouse.relay(server, together) as url:
        pushes = [spawn(profctl, "push", name, f"--fleet={url}?database={database}", stderr=None)
                  for _ in range(3)]
        assert [push.wait() for push in pushes] == [0, 0, 0]
    assert server.query(f"SELECT sum(samples) FROM {database}.stacks") == "21"
    assert profctl.rows(fleet, EVERYTHING) == {"main": 7}


@pytest.mark.parametrize("victim", ["reply", "client", "server"])
def test_a_push_that_is_cut_at_any_insert_leaves_exact_totals(profctl, server, victim):
    recording = counted(7)
    for fatal in range(4):
        database, inserts = next(_databases), itertools.count()
        fleet, started = f"--fleet={server.url}?database={database}", threading.Event()

        def cut(path, forward):
            reply = forward()
            if "INSERT" not in path or next(inserts) != fatal:
                return reply
            started.wait()
            if victim != "reply":
                (push if victim == "client" else server).kill()

        with clickhouse.relay(server, cut) as url:
            push = spawn(profctl, "push", recording, f"--fleet={url}?database={database}",
                         "--retries", int(victim == "reply"))
            started.set()
            errors = push.communicate()[1]
        assert (push.returncode == 0) == ("trying again" in errors) == (victim == "reply"), errors
        if victim == "server":
            assert "safe to push again" in errors
            server.start()

        is_whole = victim == "reply" or fatal == 3
        assert len(profctl.json("list", fleet)) == is_whole
        assert profctl.json("push", fleet, recording)["pushed"] == (not is_whole)
        assert profctl.rows(fleet, EVERYTHING) == {"main": 7}


def push_on_a_terminal(profctl, *arguments):
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen:
        with open(theirs, "wb"):
            push = spawn(profctl, "push", *arguments, stderr=theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while data := screen.read(4096):
                shown += data
    assert push.wait() == 0
    return shown.decode()


def test_a_large_recording_goes_in_batches_and_survives_a_cut_one(profctl, fleet, server, database):
    """A long cgroup makes each row 4 kB, and so the stacks three batches of up to 16 MiB."""
    recording, batches = Recording(), itertools.count()
    thread = recording.thread(recording.process("prog", cgroup="/x" * 2000))
    main = recording.find_binary("prog").symbol("main", size=10000)
    for offset in range(10000):
        recording.sample(thread, [main.at(offset)])
    name = profctl.word(recording)

    def cut_the_second(path, forward):
        if "INSERT" not in path or ".stacks" not in path or next(batches) != 1:
            return forward()
        forward(0.5)

    with clickhouse.relay(server, cut_the_second) as url:
        assert "safe to push again" in profctl.error(
            "push", name, f"--fleet={url}?database={database}", "--retries=0")
    assert 15 << 20 < int(server.query(
        f"SELECT max(bytes) FROM (SELECT sum(length(cgroup)) AS bytes FROM {database}.stacks "
        "GROUP BY batch)")) < 16 << 20
    assert profctl.json("list", fleet) == []

    shown = push_on_a_terminal(profctl, name, fleet)
    assert len(set(re.findall(r"Pushing 1 of 1, (.*?) sent", shown))) >= 3
    assert profctl.rows(fleet) == {"main": 10000}


def test_a_terminal_shows_progress(profctl, fleet):
    shown = push_on_a_terminal(profctl, fleet, counted(1), counted(1))
    assert "Pushing 1 of 2" in shown and "Pushing 2 of 2" in shown


def test_a_clusters_schema_refuses_a_server_that_was_pushed_to(profctl, fleet, server, database):
    guard = profctl("schema", "--cluster=farm", "--database", database).split(";")[0]
    assert server.query(guard) == "0"
    profctl("push", fleet, counted(1))
    assert b"throwIf" in server.post("/", guard.encode(), {})[1]


def test_credentials_and_certificates(profctl, server, database):
    fleet, recording = f"--fleet={server.tls_url}?database={database}", counted(3)
    entry = "machine localhost login writer password "
    assert "cannot verify" in profctl.error("push", fleet, recording)

    profctl.environment["PROFD_FLEET_CA"] = str(server.certificate)
    assert "cannot verify" in profctl.error("push", fleet.replace("localhost", "127.0.0.1"),
                                            recording)
    assert "Wrong password" in profctl.run("push", fleet, recording, "--credentials=/dev/stdin",
                                           input=entry + "no", status=1).stderr
    log_in(profctl, "reader")
    assert "readonly mode" in profctl.error("push", fleet, recording)
    profctl("push", fleet, recording, "--credentials=/dev/stdin",
            input=f'{entry}"{clickhouse.PASSWORD}"')
    assert profctl.rows(fleet) == {"main": 3}


def test_a_profile_that_cuts_answers_short_gives_an_error(profctl, fleet):
    profctl("push", fleet, *(counted(1) for _ in range(5)))
    log_in(profctl, "cutting")
    assert "Limit for result exceeded" in profctl.error("list", fleet)
    log_in(profctl, "cutting_reader")
    assert "without result_overflow_mode=throw" in profctl.error("list", fleet)


def test_an_interrupted_reader_leaves_no_query_running(profctl, fleet, server, database):
    def running():
        return int(server.query("SELECT count() FROM system.processes WHERE user = 'reader' "
                                f"AND query LIKE '%{database}%'"))

    server.query(f"CREATE DATABASE {database}")
    server.query(f"CREATE VIEW {database}.schema_version AS SELECT toUInt32(count()) AS version "
                 "FROM system.numbers WHERE sleep(0.05) = 0")
    log_in(profctl, "reader")
    report = spawn(profctl, "report", fleet)
    wait_until(running)
    report.send_signal(signal.SIGINT)
    assert (report.communicate()[1], report.returncode) == ("", -signal.SIGINT)
    wait_until(lambda: not running())


def from_the_manual(start):
    """The indented example in fleet.md that begins so."""
    manual = (SOURCE / "docs/fleet.md").read_text()
    return textwrap.dedent(re.search(rf"^    {start}.*?\n\n", manual, re.MULTILINE | re.DOTALL)[0])


def test_the_manuals_commands_drop_a_week_that_is_over_the_servers_limit(profctl, tmp_path):
    """A limit of one byte stands for the default of 50 GB."""
    def drop_the_week():
        client = ("clickhouse-client() { \"$PYTHON\" -c 'import sys, urllib.request; "
                  "urllib.request.urlopen(sys.argv[1], sys.argv[2].encode())' \"$URL\" \"$2\"; }\n")
        subprocess.run(["bash", "-c", client + from_the_manual("for table in")], check=False,
                       env=dict(PATH=os.environ["PATH"], PYTHON=sys.executable, URL=server.url),
                       stderr=subprocess.DEVNULL)
        return {server.query(f"SELECT count() FROM profd.{table}")
                for table in ("recordings", "stacks", "symbols", "binaries")}

    monday = 20759 * DAY_USEC  # 2026-11-02
    server = clickhouse.Server(tmp_path / "server", settings=(
        "<max_partition_size_to_drop>1</max_partition_size_to_drop>"))
    try:
        profctl("push", "--fleet", server.url, counted(1, startedUsec=monday + 6 * DAY_USEC),
                counted(10, startedUsec=monday + 7 * DAY_USEC))
        assert drop_the_week() == {"2"}

        server.kill()
        (server.folder / "config.d").mkdir()
        (server.folder / "config.d/profd.xml").write_text(from_the_manual("<yandex>"))
        server.start()
        assert drop_the_week() == {"1"}
        assert profctl.rows("--fleet", server.url, EVERYTHING) == {"main": 10}
    finally:
        server.kill()


@pytest.fixture
def cluster(profctl, tmp_path):
    ports = clickhouse.free_ports(6)
    with contextlib.ExitStack() as stack:
        shards = []
        for i in range(2):
            shards.append(clickhouse.Server(tmp_path / f"shard{i}", ports[3 * i:3 * i + 3],
                                            ports[1::3]))
            stack.callback(shards[-1].kill)
            for statement in profctl("schema", "--cluster=farm").split(";")[:-1]:
                shards[-1].query(statement)
        yield shards


def test_two_shards_answer_as_one_or_not_at_all(profctl, cluster):
    """A batch goes to a random shard. One of them gets none of the 25 once in 16 million runs."""
    files = [random_recording(number % 5, host=f"host{number % 3}",
                              startedUsec=STARTED_USEC + number) for number in range(25)]
    for number, file in enumerate(files):
        profctl("push", "--fleet", cluster[number % 2].url, file)

    names = list(map(profctl.word, files))
    for shard in cluster:
        assert int(shard.query("SELECT count() FROM profd.stacks_local")) > 0
        selection = "--fleet", shard.url, EVERYTHING
        assert profctl.folded(*selection) == profctl.folded(*names)
        for view in [], ["--by=process"], ["--by=host"]:
            assert summary(profctl, *selection, *view) == summary(profctl, *names, *view)

    cluster[0].kill()
    assert "the fleet answered" in profctl.error("report", *selection)
    log_in(profctl, "skipping")
    assert "the fleet answered" in profctl.error("list", *selection)
