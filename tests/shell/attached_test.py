"""The shell on live jobs."""

import json
import os
import signal
import socket

from harness import counted, eventually
from terminal import SMALL_JOB, ShellTest

CLUSTER = "--local-cluster=ps=1,worker=2"
WEIGHTS = "sum(abs(dense/kernel))"


class AttachedTest(ShellTest):
    def await_steps(self, count=20):
        first = self.step()
        eventually(lambda: self.step() > first + count)

    def tasks(self):
        listed = json.loads((self.folder / "tasks.json").read_text())
        return {f"{task['job']}:{task['task']}": task for task in listed}

    def test_operates_a_cluster(self):
        job = self.train(CLUSTER)
        shell = self.terminal("--connect", self.folder)
        self.await_steps()
        self.assertRegex(
            shell.type("variables"), r"ps:0 +dense/kernel +float32 +\[784, 32\] +100,352"
        )
        for command, expected in [
            ("nodes", r"worker:1 +127\.0\.0\.1:"),
            ("devices", r"ps:0 +/job:ps"),
            ("queues", r"worker:1 +\S+ +input"),
            ("actors", r"ps:0 +dense/kernel +variable"),
            ("placement MatMul", r"worker:1 .* MatMul +/job:worker"),
            ("input", r"worker:0 +\S+ +[1-9]"),
            ("top 1", r"training"),
            ("print dense/kernel", r"(?s)\[784, 32\].*std.*#"),
            ("dense/kernel[3, :2]", r"float32 \[2\]"),
            ("gradient(sum(dense/bias ^ 2), dense/bias)", r"float32 \[32\]"),
            ("print dense/MatMul", r"float32 \[\d+, 32\]"),
        ]:
            self.assertRegex(shell.type(command), expected)

        self.assertNotEqual(shell.number(WEIGHTS), self.await_steps() or shell.number(WEIGHTS))
        self.assertIn("saved step", shell.type("set learning_rate 0"))
        still = shell.number(WEIGHTS)
        self.await_steps()
        self.assertEqual(shell.number(WEIGHTS), still)

        saved = int(shell.type("checkpoint").split()[-1])
        listed = json.loads(self.run_command("checkpoint", "list", self.folder, "--json").stdout)
        self.assertEqual(listed["checkpoints"][-1]["step"], saved)

        # The change outlasts the job, and the shell finds the next one.
        job.kill()
        eventually(lambda: "error" in shell.type("status"))
        job = self.train(CLUSTER)
        self.await_steps()
        self.assertEqual(shell.number(WEIGHTS), still)
        shell.type("set learning_rate default")
        self.await_steps()
        self.assertNotEqual(shell.number(WEIGHTS), still)
        self.assertIn('"set learning_rate 0"', (self.folder / "changes.log").read_text())

        shell.type("shutdown", until=r"\[y/N\] $")
        self.assertIn("nothing was done", shell.type("n"))
        shell.type("shutdown", until=r"\[y/N\] $")
        shell.type("y")
        self.assertEqual(job.wait(60), 0)

    def test_why_names_a_frozen_worker(self):
        self.train(CLUSTER, "--peer-timeout=600")
        self.await_steps()
        shell = self.terminal("--connect", self.tasks()["ps:0"]["address"], "--yes")
        frozen = self.tasks()["worker:1"]["pid"]
        os.kill(frozen, signal.SIGSTOP)
        self.addCleanup(os.kill, frozen, signal.SIGKILL)
        why = shell.type("why")
        self.assertIn("worker:1 does not answer", why)
        self.assertNotIn("worker:0 does not answer", why)
        shell.type("drop worker:1")
        self.await_steps()

    def test_looking_pausing_and_rolling_back_leave_the_result(self):
        for flags in ([], [CLUSTER, "--strategy=allreduce"], ["--devices=2"]):
            self.folder = self.scratch / f"run{len(flags)}"
            flags = [*flags, "--threads=2", "--set=checkpoints.keep=100"]
            job = self.train(*flags)
            saved = int(self.attached("checkpoint")[0]["message"].split()[-1])
            self.await_steps()
            self.attached(f"print dense/MatMul; trace 2 {self.scratch}/trace.json; why; pause")
            self.assertEqual(self.step(), self.step())
            self.attached(f"rollback {saved}")
            self.assertEqual(self.step(), saved)
            self.attached("resume")
            self.await_steps()
            self.attached("shutdown")
            result = json.loads(job.stdout.read())
            plain = [SMALL_JOB, f"--steps={result['step']}", "--json", *flags]
            undisturbed = self.run_command("train", *plain, "--dir", f"{self.folder}-plain")
            self.assertEqual(json.loads(undisturbed.stdout)["digest"], result["digest"])

    def test_a_trace_has_every_task_on_one_clock(self):
        done = self.run_command(
            "train", SMALL_JOB, CLUSTER, "--steps=30", "--trace=20-22", "--dir", self.folder
        )
        self.assertRegex(
            done.stderr, r"(?s)MatMul.*critical path of the median of 3 steps.*transfer"
        )
        self.assertRegex(done.stderr, r"loss \|")
        events = json.loads((self.folder / "trace.json").read_text())["traceEvents"]
        devices = {event["args"]["name"] for event in events if event["name"] == "process_name"}
        self.assertGreaterEqual(len(devices), 3)
        kinds = {event["cat"] for event in events if event["ph"] == "X"}
        self.assertEqual(kinds, {"op", "wait", "mailbox", "send", "transfer"})
        starts = {event["id"]: event for event in events if event["ph"] == "s"}
        ends = [event for event in events if event["ph"] == "f"]
        self.assertGreater(len(ends), 20)
        for end in ends:
            self.assertLessEqual(starts[end["id"]]["ts"], end["ts"])
            self.assertNotEqual(starts[end["id"]]["pid"], end["pid"])

    def test_assigns_every_mirror_and_refuses_what_would_harm(self):
        job = self.train(CLUSTER, "--strategy=allreduce")
        self.attached("set learning_rate 0; assign dense/bias 0.5")
        self.await_steps()
        names = [row["name"] for row in self.attached("variables")[0]["rows"]]
        mirrors = [name for name in names if name.endswith("dense/bias")]
        self.assertGreater(len(mirrors), 1)
        for name in mirrors:
            self.assertEqual(self.attached(f"mean({name})")[0]["value"], 0.5)
        queue = self.attached("queues")[0]["rows"][0]["name"]
        for flag, command, cause in [
            ("--read-only", "pause", "forbids"),
            ("--json", "shutdown", "--yes"),
            ("--yes", "assign dense/bias [1, 2]", "shape"),
            ("--yes", "assign dense/bias 1 / 0", "infinity"),
            ("--yes", f"dequeue {queue}", "input"),
            ("--yes", "rollback 123456789", "no checkpoint"),
            ("--yes", "set learning_rate 1e50", "too large"),
            ("--yes", f"save {self.scratch}/live.npz", "`checkpoint` saves the job"),
            ("--yes", f"trace 1 {self.scratch}/data.csv", ".json"),
            ("--yes", "cancel 987654321", "not pending"),
        ]:
            done = self.run_command("shell", "--connect", self.folder, flag, "-c", command)
            self.assertEqual(done.returncode, 1)
            self.assertIn(cause, done.stderr)
        self.await_steps()
        self.assertIsNone(job.poll())

    def rate(self):
        return self.attached("status")[0]["rows"][0]["learning_rate"]

    def test_a_new_rate_in_the_job_ends_the_one_that_was_set(self):
        job = self.train()
        self.attached("set learning_rate 0.25; shutdown")
        self.assertEqual(job.wait(60), 0)
        self.train("--set=optimizer.learning_rate=0.002")
        self.assertEqual(self.rate(), "default")

    def test_a_rate_that_diverges_is_taken_back(self):
        for flags in ([], [CLUSTER]):
            self.folder = self.scratch / f"run{len(flags)}"
            job = self.train(*flags)
            self.attached("set learning_rate 1e30")
            eventually(lambda: self.rate() == "default")
            self.await_steps()
            self.attached("shutdown")
            self.assertEqual(job.wait(60), 0)
        self.assertIn("the rate 1e+30 from a shell", (self.scratch / "job.log").read_text())

    def test_an_assignment_spares_the_checkpoint_before_it(self):
        job = self.train()
        saved = int(self.attached("pause; checkpoint")[1]["message"].split()[-1])
        before = self.attached("dense/bias")
        self.attached(f"assign dense/bias 9; rollback {saved}")
        self.assertEqual(self.attached("dense/bias"), before)
        self.attached("assign dense/bias 9; shutdown")
        self.assertEqual(job.wait(60), 0)
        self.assertEqual(self.script(f"load {self.folder}; mean(dense/bias)")[1]["value"], 9)

        self.folder = self.scratch / "served"
        server = self.serve_counting()
        server.learn(counted([1]))
        eventually(lambda: server.counts([1]) == [1])
        saved = int(self.attached("checkpoint")[0]["message"].split()[-1])
        self.attached("assign keys/part_0 keys/part_0 * 7")
        self.assertEqual(server.counts([1]), [7])
        self.attached(f"rollback {saved} replay")
        self.assertEqual(server.counts([1]), [1])

    def test_clears_a_hung_graph(self):
        graph = self.scratch / "hung.graph"
        self.script(f"q = queue(); y = dequeue(q); save {graph}")
        job = self.start("run", graph, "--fetch=QueueDequeueV2")
        eventually(lambda: '"q" is starved' in self.attached("why")[0]["notes"][0])
        self.run_command("shell", "--connect", self.folder, "-c", "enqueue q 17")
        self.assertIn(b"17", job.stdout.read())

    def test_operates_a_service(self):
        server = self.serve_counting()
        self.attached("set learning_rate 128; pause")
        server.learn(counted([1]))
        self.assertEqual(self.attached("status")[0]["rows"][0]["pending"], 1)
        server.end()
        self.assertEqual(server.start().counts([1]), [2])
        self.assertEqual(self.attached("keys/part_0[0, 0]")[0]["value"], 2)
        self.attached("rollback 0 skip; shutdown")
        self.assertEqual(server.process.wait(60), 0)
        self.assertEqual(server.start().counts([1]), [0])

    def test_another_user_is_refused(self):
        if os.geteuid() != 0:
            self.skipTest("only root can be another user")
        self.serve_counting()
        status = self.folder.stat()
        name = f"\0actorflow/{status.st_dev}/{status.st_ino}/0"
        self.assertTrue(self.is_heard(name, 0))
        self.assertFalse(self.is_heard(name, 65534))

    @staticmethod
    def is_heard(name, user):
        os.seteuid(user)
        try:
            client = socket.socket(socket.AF_UNIX)
            client.connect(name)
        finally:
            os.seteuid(0)
        with client:
            client.settimeout(1)
            try:
                return client.recv(1) != b""
            except TimeoutError:
                return True
