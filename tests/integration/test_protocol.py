# SPDX-License-Identifier: LGPL-2.1-or-later
"""The socket, as a script would use it."""
import json
import re
import socket

import pytest

from harness import INTERFACE, wait_until

SHOW = b'{"method": "io.profd.Profiler.Show", "parameters": %s}'


def test_a_script_can_start_stop_and_fetch(user):
    client = user.connect()
    target = user.spawn("sh", "-c", "read go; exec spin 0.4")
    started = client.call("Start", {"pid": target.pid, "labels": {"by": "script"}})
    recording = {"id": started["parameters"]["recording"]["id"]}
    target.communicate("\n")
    ended = client.call("Wait", recording)["parameters"]["recording"]
    assert client.call("List")["parameters"] == {"recordings": [ended]}

    size = client.call("Fetch", recording, upgrade=True)["parameters"]["size"]
    data = client.input + client.socket.makefile("rb").read()
    (user.home / "fetched").write_bytes(data)
    assert len(data) == size
    assert user.stacks("fetched").under("spin").total() >= user.bounds().fewest_samples(0.4)


def test_the_interface_describes_what_is_sent(user):
    user.record("true")
    client = user.connect()
    assert INTERFACE[:-1] in client.call("org.varlink.service.GetInfo")["parameters"]["interfaces"]
    text = client.call("org.varlink.service.GetInterfaceDescription",
                       {"interface": INTERFACE[:-1]})["parameters"]["description"]
    for start, command in ("type Recording", "show"), ("method Status", "status"):
        body = text.split(start)[1].split("\n)")[0]
        assert set(re.findall(r"^  (\w+):", body, re.M)) == set(user.json(command))


def test_replies_come_in_order_even_after_a_half_close(user):
    client = user.connect()
    client.send("Start", {"pid": user.spawn("sleep", 600).pid})
    client.send("Status", oneway=True)
    client.send("Stop", {"id": "last"})
    client.socket.shutdown(socket.SHUT_WR)
    states = [client.receive()["parameters"]["recording"]["state"] for _ in range(2)]
    assert (states, client.receive()) == (["running", "done"], None)


def test_a_stop_that_overtakes_its_start_is_not_lost(user):
    starter, stopper = user.connect(), user.connect()
    starter.send("Start", {"pid": user.spawn("sleep", "600").pid})
    while "error" in (reply := stopper.call("Stop", {"id": "last"})):
        assert reply["error"].endswith(".NotFound")
    assert reply["parameters"]["recording"]["state"] == "done"


def test_a_recording_that_ends_with_its_caller_needs_that_caller_alive(user):
    # The child makes the connection, and so is the caller, though its parent does the talking.
    script = """
import json, os, socket, sys
client = socket.socket(socket.AF_UNIX)
if os.fork() == 0:
    client.connect(os.environ["PROFD_SOCKET"])
    os._exit(0)
os.wait()
client.sendall(sys.argv[1].encode() + b"\\0")
print(client.recv(1 << 16).decode())
"""
    call = {"method": INTERFACE + "Start",
            "parameters": {"pid": user.spawn("sleep", 600).pid, "endsWithCaller": True}}
    reply = user.run("/usr/bin/python3", "-c", script, json.dumps(call)).stdout
    assert "end of the caller" in reply and user.json("list") == []


def test_a_long_list_comes_in_pages(user):
    client, pid = user.connect(), user.spawn("sleep", 600).pid
    for _ in range(7):
        reply = client.call("Start", {"pid": pid, "command": ["x" * 50000]})
        client.call("Stop", {"id": reply["parameters"]["recording"]["id"]})

    seen, page = [], {"next": "0"}
    while "next" in page:
        page = client.call("List", {"after": page["next"]})["parameters"]
        assert len(page["recordings"]) < 7
        seen += page["recordings"]
    assert len(seen) == 7 and seen == user.json("list")


@pytest.mark.parametrize("request_, error, cause", [
    (b"hello", "BadRequest", "not valid JSON"), (b"", "BadRequest", "JSON"),
    (b"[]", "BadRequest", "not a JSON object"), (b'{"method": 1}', "BadRequest", "method"),
    (b'{"method": "\xff"}', "BadRequest", "UTF-8"), (b"[" * 100, "BadRequest", "16 levels"),
    (b'{"method": "a.b.C"}', "InterfaceNotFound", "a.b"),
    (b'{"method": "io.profd.Profiler.Bogus"}', "MethodNotFound", "Bogus"),
    (SHOW % b"{}", "InvalidParameter", "id"), (SHOW % b'{"id": 1}', "InvalidParameter", "id"),
    (SHOW % b'{"id": "1", "path": "/"}', "InvalidParameter", "path"),
    (SHOW % b'{"id": "../1"}', "NotFound", "../1"),
    (SHOW % b'{"id\\u0000x": "1"}', "BadRequest", "u0000")])
def test_a_malformed_request_gets_its_error_and_the_next_is_served(user, request_, error, cause):
    client = user.connect()
    client.socket.sendall(request_ + b"\0")
    reply = client.receive()
    assert reply["error"].endswith("." + error) and cause in str(reply["parameters"])
    assert client.call("Status")["parameters"]["uid"] == user.uid


def test_a_number_past_64_bits_is_refused(user):
    """json-c 0.16 clamps it, and 0.18 rejects the message."""
    reply = user.connect().call("Start", {"pid": (1 << 70) + user.spawn("sleep", 600).pid})
    assert reply["error"].endswith((".InvalidParameter", ".BadRequest"))


@pytest.mark.parametrize("parameters, error", [
    ({"pid": -1}, "InvalidParameter"), ({"pid": 1 << 63}, "InvalidParameter"),
    ({"frequency": 20001}, "LimitExceeded"), ({"stackBytes": 1 << 20}, "LimitExceeded"),
    ({"events": "cpu-clock", "period": 1}, "LimitExceeded"),
    ({"events": "sched:sched_switch"}, "InvalidArgument"), ({"callGraph": "x"}, "InvalidArgument"),
    ({"labels": {"a": 1}}, "InvalidParameter"), ({"labels": {"": "a"}}, "InvalidArgument")])
def test_the_daemon_checks_a_start_itself(user, parameters, error):
    reply = user.connect().call("Start", {"pid": user.spawn("sleep", 600).pid, **parameters})
    assert reply["error"].endswith("." + error)
    assert user.json("list") == []


def test_a_request_may_have_64_kib_and_no_more(user):
    client, request = user.connect(), SHOW % b'{"id": "0"}'
    client.socket.sendall(request.ljust(65536) + b"\0")
    assert client.receive()["error"].endswith(".NotFound")
    client.socket.sendall(request.ljust(65537) + b"\0")
    assert "64 KiB" in client.receive()["parameters"]["message"]
    assert client.receive() is None


def test_bad_clients_hold_nobody_up(user, new_user):
    recording = user.start(user.spawn("spin", "600"))
    rude = new_user()
    silent, deaf, large = rude.connect(), rude.connect(), rude.connect()
    silent.socket.sendall(b'{"method":')
    deaf.socket.settimeout(0.5)
    with pytest.raises(TimeoutError):
        deaf.socket.sendall((SHOW % b'{"id": "0"}' + b"\0") * 100000)
    with pytest.raises(ConnectionError):
        large.socket.sendall(b"x" * (16 << 20))

    before = user.json("show", recording)["samples"]
    wait_until(lambda: user.json("show", recording)["samples"] > before)
    assert user.json("stop", recording)["state"] == "done"


@pytest.mark.slow
@pytest.mark.spare
def test_an_unfinished_request_is_dropped(user):
    client = user.connect()
    client.socket.sendall(b'{"method":')
    assert "30 seconds" in client.receive()["parameters"]["message"]
    assert client.receive() is None
