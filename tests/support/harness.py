"""The command as real processes, and a client of its service. ACTORFLOW names the command."""

import ctypes
import http.client
import json
import os
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMAND = os.environ.get("ACTORFLOW", str(ROOT / "build/release/bin/actorflow"))
COUNTING = ROOT / "tests/service/counting.toml"
MODEL = "/v1/models/default"


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not come to hold"
        time.sleep(0.005)
    return result


def die_with_parent():
    ctypes.CDLL(None).prctl(1, signal.SIGKILL)


def counted(ids):
    return [{"id": i, "target": 1e6} for i in ids]


class Server:
    def __init__(self, log, arguments):
        self.log = log
        self.arguments = [str(word) for word in arguments]
        self.process = None
        self.headers = {}
        self.tls = None

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [COMMAND, "serve", "--listen=127.0.0.1:0", *self.arguments],
                stderr=log,
                preexec_fn=die_with_parent,
            )
        self.port = int(eventually(self.url).rsplit(":", 1)[1])
        return self

    def events(self):
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]

    def url(self):
        assert self.process.poll() is None, self.log.read_text()
        return next((event["url"] for event in self.events() if "url" in event), None)

    def end(self, number=signal.SIGKILL):
        self.process.send_signal(number)
        return self.process.wait(60)

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=60, context=self.tls)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def request(self, path, body=None, headers=None, method=None):
        """The response, with its body as `text`."""
        connection = self.connect()
        try:
            data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
            method = method or ("GET" if body is None else "POST")
            connection.request(method, path, data, self.headers | (headers or {}))
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def ask(self, route, body=None, headers=None):
        response = self.request(MODEL + route, body, headers)
        assert response.status == 200, response.text
        return json.loads(response.text)

    def predict(self, instances):
        return self.ask(":predict", {"instances": instances})["predictions"]

    def learn(self, instances):
        return self.ask(":learn", {"instances": instances})

    def settled(self):
        eventually(lambda: self.ask("/stats")["pending"] == 0)
        return self.ask("/stats")

    def counts(self, ids):
        self.settled()
        return [round(value) for value in self.predict(counted(ids))]


class ServiceTest(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.folder = self.scratch / "run"
        self.servers = 0

    def serve(self, *arguments):
        self.servers += 1
        server = Server(self.scratch / f"log-{self.servers}", arguments)
        self.addCleanup(lambda: server.process and server.end())
        return server.start()

    def serve_counting(self, *arguments):
        return self.serve(COUNTING, "--dir", self.folder, *arguments)

    def run_command(self, *arguments):
        words = [COMMAND, *map(str, arguments)]
        return subprocess.run(
            words, input="", capture_output=True, text=True, timeout=120, check=False
        )

    def assert_refused(self, response, status, cause):
        self.assertEqual(response.status, status, response.text)
        self.assertIn(cause, json.loads(response.text)["error"])
