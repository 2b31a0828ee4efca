#!/usr/bin/python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""How long one user's `record true` takes while another polls profd on many connections.

Run as root, with PROFD_BUILD_DIR. docs/performance.md has the method.
"""
import argparse
import multiprocessing
import os
import pathlib
import resource
import selectors
import shutil
import statistics
import sys
import tempfile
import time

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1] / "integration"))
from harness import BUILD, Daemon, User  # noqa: E402

CALLS = {"List": {}, "Status": {}, "Events": {}, "Show": {"id": "1"}, "Pin": {"id": "1"},
         "Stop": {"id": "1"}, "Start": {"pid": 1}}


def poll(user, method, count, replies):
    """Each connection repeats its call as soon as it has the reply."""
    selector = selectors.DefaultSelector()
    for _ in range(count):
        client = user.connect()
        client.send(method, CALLS[method])
        selector.register(client.socket, selectors.EVENT_READ, client)
    while True:
        for key, _ in selector.select():
            if key.fileobj.recv(1 << 20).endswith(b"\0"):
                key.data.send(method, CALLS[method])
                replies.value += 1


def time_records(user, rounds):
    seconds = []
    for _ in range(rounds):
        start = time.monotonic()
        status = user.ctl("record", "true", status=None).returncode
        seconds.append(time.monotonic() - start if status == 0 else float("inf"))
    return seconds


def measure(folder, arguments):
    shutil.copy(BUILD / "client/profctl", folder)
    daemon = Daemon(folder)
    poller, builder = (User(daemon, folder, folder) for _ in range(2))
    time_records(poller, arguments.recordings)

    alone = statistics.median(time_records(builder, arguments.rounds))
    print(f"alone: median {alone:.3f} s")
    for method in arguments.methods:
        replies = multiprocessing.Value("q", 0, lock=False)
        flood = multiprocessing.Process(
            target=poll, args=(poller, method, arguments.connections, replies))
        flood.start()
        while replies.value < arguments.connections and flood.is_alive():
            time.sleep(0.05)
        seconds = time_records(builder, arguments.rounds)
        assert flood.is_alive()
        flood.kill()
        flood.join()
        while builder.json("status")["daemon"]["connections"] > 1:
            time.sleep(0.05)
        median = statistics.median(seconds)
        print(f"beside {arguments.connections} connections that repeat {method}: median "
              f"{median:.3f} s ({median / alone:.1f}x), longest {max(seconds):.3f} s", flush=True)
    daemon.stop()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connections", type=int, default=1000)
    parser.add_argument("--recordings", type=int, default=200, help="that the poller owns")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--methods", nargs="+", choices=CALLS, default=list(CALLS))
    arguments = parser.parse_args()

    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory(prefix="profd-") as name:
        os.chmod(name, 0o755)
        measure(pathlib.Path(name), arguments)


if __name__ == "__main__":
    main()
