# SPDX-License-Identifier: LGPL-2.1-or-later
"""Stands in for profd's Varlink socket, with List, Show, Fetch, Pin and Delete."""
import itertools
import json
import pathlib
import socketserver
import tempfile
import threading

INTERFACE = "io.profd.Profiler."


class Refusal(Exception):
    """Its arguments are the error's name and its message."""


class Connection(socketserver.BaseRequestHandler):
    def handle(self):
        pending = b""
        while data := self.request.recv(65536):
            *messages, pending = (pending + data).split(b"\0")
            for message in messages:
                call = json.loads(message)
                self.request.sendall(self.server.mock.answer(call))
                if call.get("upgrade"):
                    return


def encode(parameters, **members):
    return json.dumps({"parameters": parameters, **members}).encode() + b"\0"


class MockProfd:
    """`stored` has each recording's description by its id, and `calls` each (method, parameters).
    `before`, if it is set, is called with those two ahead of each answer."""

    def __init__(self):
        self.stored, self.files, self.calls, self.before = {}, {}, [], None

        # A socket's path is at most 107 bytes, which a test's own directory can exceed.
        self.directory = tempfile.TemporaryDirectory(prefix="profd-mock-")
        self.socket = pathlib.Path(self.directory.name, "socket")
        self.server = socketserver.ThreadingUnixStreamServer(str(self.socket), Connection)
        self.server.mock = self
        self.thread = threading.Thread(target=self.server.serve_forever, args=[0.005])
        self.thread.start()

    def close(self):
        self.server.shutdown()
        self.thread.join()
        self.server.server_close()
        self.directory.cleanup()

    def store(self, recording):
        """Gives the recording the next id, and returns that."""
        number = recording.description["id"] = str(len(self.files) + 1)
        self.files[number] = recording.write(self.socket.with_name(number)).read_bytes()
        self.stored[number] = {**recording.info(), "bytes": len(self.files[number])}
        return number

    def delete_before(self, method, number, skipped=0):
        """Has someone else delete a recording just ahead of such a call about it, after `skipped`
        of those calls have been answered."""
        seen = itertools.count()

        def before(called, parameters):
            if called == method and parameters.get("id") == number and next(seen) >= skipped:
                self.stored.pop(number, None)

        self.before = before

    def answer(self, call):
        method, parameters = call["method"].removeprefix(INTERFACE), call.get("parameters") or {}
        self.calls.append((method, parameters))
        try:
            if self.before:
                self.before(method, parameters)
            if not hasattr(self, "method_" + method):
                return encode({"method": call["method"]},
                              error="org.varlink.service.MethodNotFound")
            return getattr(self, "method_" + method)(**parameters)
        except Refusal as refusal:
            return encode({"message": refusal.args[1]}, error=INTERFACE + refusal.args[0])

    def find(self, number):
        if number == "last" and self.stored:
            return self.stored[max(self.stored, key=int)]
        if number not in self.stored:
            raise Refusal("NotFound", f"recording {number} not found")
        return self.stored[number]

    def method_List(self, owner=None, alwaysOn=False, labels=None, sinceUsec=0, untilUsec=None):
        """Replies in pages of two."""
        found = [info for info in self.stored.values()
                 if owner in (None, info["owner"]) and info.get("alwaysOn", False) == alwaysOn
                 and (labels or {}).items() <= info["labels"].items()
                 and (not info["endedUsec"] or info["endedUsec"] >= sinceUsec)
                 and (not untilUsec or info["startedUsec"] <= untilUsec)]
        return b"".join(encode({"recordings": found[at:at + 2]}, continues=at + 2 < len(found))
                        for at in range(0, len(found) or 1, 2))

    def method_Show(self, id):
        return encode({"recording": self.find(id)})

    def method_Fetch(self, id):
        info = self.find(id)
        data = self.files[info["id"]]
        return encode({"recording": info, "size": len(data)}) + data

    def method_Pin(self, id, pinned=True):
        self.find(id)["pinned"] = pinned
        return self.method_Show(id)

    def method_Delete(self, id):
        info = self.find(id)
        if info["state"] == "running":
            raise Refusal("StillRunning", f"recording {id} is still running")
        return encode({"recording": self.stored.pop(info["id"])})
