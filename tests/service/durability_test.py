"""Accepted examples are trained on exactly once, whatever happens to the processes."""

import http.client
import itertools
import json
import os
import random
import resource
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness import COUNTING, MODEL, ServiceTest, counted, eventually


class DurabilityTest(ServiceTest):
    def load_during(self, server, disturb):
        """Returns the ids that were sent. Each request is retried under its key until accepted."""
        done = threading.Event()
        numbers = itertools.count()

        def attempt(route, ids, headers=None):
            try:
                response = server.request(MODEL + route, {"instances": counted(ids)}, headers)
            except (OSError, http.client.HTTPException):
                return None
            self.assertIn(response.status, (200, 429, 503), response.text)
            return json.loads(response.text) if response.status == 200 else None

        def send(ids):
            eventually(lambda: attempt(":learn", ids, {"Idempotency-Key": ids[0]}))

        def teach():
            sent = []
            while not done.is_set():
                number = next(numbers)
                ids = [f"{number}/{i}" for i in range(1 + number % 9)]
                send(ids)
                sent += ids
            return sent

        def ask():
            while not done.is_set():
                answer = attempt(":predict", ["0/0", "1/1"]) or {"predictions": [0]}
                self.assertLess(max(answer["predictions"]), 1.5)
                time.sleep(0.002)
            return []

        with ThreadPoolExecutor() as pool:
            clients = [pool.submit(work) for work in (teach, teach, teach, ask)]
            try:
                disturb()
            finally:
                done.set()
            return [i for client in clients for i in client.result()]

    def assert_once(self, server, ids):
        self.assertGreater(len(ids), 100)
        self.assertEqual(set(server.counts(ids)), {1})
        stats = server.ask("/stats")
        self.assertEqual((stats["accepted"], stats["trained"]), (len(ids), len(ids)))

    def test_twenty_kills(self):
        server = self.serve_counting("--checkpoint-seconds=0.05", "--keep=2")
        rng = random.Random(1)

        def kill():
            for _ in range(20):
                time.sleep(rng.uniform(0.02, 0.25))
                server.end()
                server.start()

        self.assert_once(server, self.load_during(server, kill))

    def test_kills_in_a_cluster(self):
        server = self.serve_counting(
            "--local-cluster=ps=2,worker=1",
            "--set=data.table.keys.parts=4",
            "--checkpoint-seconds=0.2",
        )

        def kill():
            for victim in (0, 1, None, 0):
                trained = server.ask("/stats")["accepted"] + 50
                eventually(lambda least=trained: server.ask("/stats")["trained"] > least)
                if victim is None:
                    server.end()
                    eventually(lambda: self.tasks_are_gone(tasks()))
                    server.start()
                else:
                    os.kill(tasks()[victim]["pid"], signal.SIGKILL)

        def tasks():
            return json.loads((self.folder / "tasks.json").read_text())

        ids = self.load_during(server, kill)
        eventually(lambda: server.request(MODEL + ":predict", {"instances": [1]}).status == 200)
        self.assert_once(server, ids)
        self.assertEqual(server.end(signal.SIGTERM), 0)
        self.assert_once(self.serve(self.folder), ids)

    @staticmethod
    def tasks_are_gone(tasks):
        return not any(os.path.exists(f"/proc/{task['pid']}/fd/2") for task in tasks)

    def test_sigterm_answers_what_has_begun_and_saves(self):
        server = self.serve_counting()
        idle = server.connect()
        idle.connect()
        body = json.dumps({"instances": counted(range(5000))}).encode()
        connection = server.connect()
        connection.request("POST", MODEL + ":learn", body[:9], {"Content-Length": len(body)})
        server.ask("")
        server.process.terminate()
        eventually(lambda: server.events()[-1]["event"] == "draining")
        connection.send(body[9:])
        self.assertEqual(connection.getresponse().status, 200)
        self.assertEqual(server.process.wait(60), 0)
        idle.close()
        frozen = self.serve(self.folder, "--frozen")
        self.assertEqual(set(frozen.counts(range(5000))), {1})

    def test_a_failed_write_is_refused_and_can_be_retried(self):
        server = self.serve_counting()
        server.learn(counted([0]))
        limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
        body, key = {"instances": counted(range(1, 2000))}, {"Idempotency-Key": "k"}
        for _ in range(2):
            self.assert_refused(server.request(MODEL + ":learn", body, key), 503, "examples")
        self.assertEqual(len(server.predict([0])), 1)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
        server.ask(":learn", body, key)
        self.assert_once(server, range(2000))

    def test_rollback_and_swap_outlast_a_kill(self):
        other = self.scratch / "other"
        first = self.serve(COUNTING, "--dir", other)
        first.learn(counted(["theirs"]))
        self.assertEqual(first.end(signal.SIGTERM), 0)
        server = self.serve_counting()
        server.learn(counted(["good"]))
        server.settled()
        step = server.ask(":checkpoint", b"")["checkpoint_step"]
        self.assertEqual(server.ask("/checkpoints")["checkpoints"][-1]["step"], step)
        server.learn(counted(["poison"]))
        self.assert_refused(server.request(MODEL + ":rollback", {"step": step}), 400, "later")
        self.assertEqual(server.ask(":rollback", {"step": step, "later": "skip"})["skipped"], 1)
        server.end()
        self.assertEqual(server.start().counts(["good", "poison", "theirs"]), [1, 0, 0])
        server.ask(":swap", {"dir": str(other)})
        server.end()
        self.assertEqual(server.start().counts(["good", "theirs"]), [0, 1])
