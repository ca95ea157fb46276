"""Real TensorBoard, as a server on loopback, reads what jobs write."""

import json
import re
import subprocess
import sys
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from harness import ROOT, ServiceTest, die_with_parent, eventually


class TensorBoardTest(ServiceTest):
    def train(self, steps):
        job = ROOT / "apps/examples/fashion_mlp.toml"
        settings = ["summaries.every_steps=2", "validation.every_steps=10", "checkpoints.keep=9"]
        flags = [f"--set={setting}" for setting in settings]
        done = self.run_command("train", job, f"--steps={steps}", "--dir", self.folder, *flags)
        self.assertEqual(done.returncode, 0, done.stderr)

    def open_board(self, loader):
        log = self.scratch / f"board-{loader}.log"
        command = [Path(sys.executable).parent / "tensorboard", "--logdir", self.folder]
        with log.open("w") as stream:
            board = subprocess.Popen(
                [*command, "--host=127.0.0.1", "--port=0", f"--load_fast={loader}"],
                stderr=stream,
                preexec_fn=die_with_parent,
            )
        self.addCleanup(board.wait)
        self.addCleanup(board.terminate)
        url = eventually(lambda: re.search(r"http://127\S+/", log.read_text()))[0]

        def get(route, **query):
            address = f"{url}data/plugin/{route}?{urllib.parse.urlencode(query)}"
            try:
                with urllib.request.urlopen(address, timeout=60) as response:
                    return response.read()
            except urllib.error.HTTPError:
                return b"[]"  # It has not read that far.

        return get

    def test_shows_one_curve_for_a_job_that_went_back(self):
        self.train(10)
        checkpoints = self.folder / "checkpoints"
        subprocess.run(["cp", "-a", checkpoints, self.scratch / "step-10"], check=True)
        self.train(30)
        subprocess.run(["rm", "-r", checkpoints], check=True)
        (self.scratch / "step-10").rename(checkpoints)
        self.train(20)
        for loader in ("false", "true"):
            with self.subTest(fast_loader=loader):
                self.check_board(self.open_board(loader))

    def check_board(self, get):
        train, validation = "tensorboard/train", "tensorboard/validation"

        def series(route, run, tag):
            return json.loads(get(route, run=run, tag=tag))

        def steps(route, run, tag):
            return [point[1] for point in series(route, run, tag)]

        eventually(lambda: steps("scalars/scalars", train, "loss") == list(range(2, 21, 2)))
        eventually(lambda: steps("scalars/scalars", validation, "accuracy") == [10, 20])
        eventually(lambda: steps("histograms/histograms", train, "dense/kernel") == [10, 20])
        losses = [point[2] for point in series("scalars/scalars", train, "loss")]
        self.assertTrue(2.5 > losses[0] > 2 * losses[-1] > 0.5, losses)
        buckets = series("histograms/histograms", train, "dense/kernel")[-1][2]
        self.assertEqual(sum(bucket[2] for bucket in buckets), 784 * 512)
        graph = get("graphs/graph", run=train)
        for part in (b'name: "dense_1/MatMul"', b"/device:CPU:0"):
            self.assertTrue(part in graph, part)
        image = series("images/images", train, "input/image/0")[0]
        png = get("images/individualImage", **dict(urllib.parse.parse_qsl(image["query"])))
        self.assertEqual(png[:4] + png[16:24], b"\x89PNG" + (28).to_bytes(4, "big") * 2)
