"""Trains on real processes while it kills, freezes, wipes and cuts them off at random.

Each seed picks a cluster, a strategy and faults. After them the job is stopped, and must have the
records and, if it is synchronous, the digest of one undisturbed process at the same step.
"""

import argparse
import collections
import json
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from job import write_job
from proxy import shut
from tasks import Task, Tasks

PEER_TIMEOUT = 1.0
# Only a hang can take this long.
HANG = 60.0
CLUSTERS = [
    ("sync", {"ps": 2, "worker": 3}),
    ("allreduce", {"worker": 3}),
    ("sync", {"ps": 1, "worker": 2}),
    ("async", {"ps": 2, "worker": 3}),
    ("sync", {"worker": 3}),
]


class BrokenPromise(Exception):
    pass


class Trial:
    def __init__(self, binary: str, seed: int, root: Path) -> None:
        self.draws = random.Random(seed)
        self.strategy, self.counts = CLUSTERS[seed % len(CLUSTERS)]
        self.root = root
        self.training = [binary, "train", str(write_job(root)), "--json", "--threads=1"]
        self.training += ["--replicas=3", f"--strategy={self.strategy}"]
        # Saves are so frequent that many faults fall within one.
        endless = ["--steps=1000000000", "--checkpoint-every=5", f"--peer-timeout={PEER_TIMEOUT}"]
        self.tasks = Tasks(self.counts, root, self.training + endless)
        self.history: list[str] = []

    def wait_until(self, condition: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + HANG
        while not condition():
            for task in self.tasks.all:
                if task.has_exited():
                    raise BrokenPromise(f"{task.name} exited, and was not killed")
            if time.monotonic() > deadline:
                raise BrokenPromise(f"it hangs: {what}")
            time.sleep(0.02)

    def await_health(self) -> None:
        """Until every task has been in two whole epochs, and so in several checkpoints."""
        log = self.tasks.chief.log
        start = log.stat().st_size

        def is_healthy() -> bool:
            text = log.read_text()
            changes = re.findall(r"going (?:on|back).*|\w+ training of.*", text)
            since = text[max(start, text.rfind("warning: ")) :]
            return bool(changes) and "without" not in changes[-1] and since.count("epoch ") >= 3

        self.wait_until(is_healthy, "not every task is training")

    def pause(self, longest: float) -> None:
        time.sleep(self.draws.uniform(0, longest))

    def kill(self, task: Task) -> None:
        task.kill()
        self.pause(0.5)
        self.tasks.start(task)

    def wipe(self, task: Task) -> None:
        """A checkpoint has two copies, so it survives one lost disk at a time."""
        self.await_health()
        task.kill()
        shutil.rmtree(task.folder, ignore_errors=True)
        self.tasks.start(task)
        self.await_health()

    def freeze(self, task: Task) -> None:
        task.signal(signal.SIGSTOP)
        self.pause(2 * PEER_TIMEOUT)
        task.signal(signal.SIGCONT)

    def partition(self, task: Task) -> None:
        task.proxy.flowing.clear()
        self.pause(2 * PEER_TIMEOUT)
        task.proxy.flowing.set()

    def cut(self, task: Task) -> None:
        if connections := task.proxy.connections():
            shut(self.draws.choice(connections))

    def delay(self, task: Task) -> None:
        task.proxy.delay = 0.02
        self.pause(0.5)
        task.proxy.delay = 0

    def disturb(self, faults: int) -> None:
        kinds = [self.kill] * 4 + [self.wipe, self.freeze, self.partition, self.cut, self.delay]
        for task in self.draws.sample(self.tasks.all, len(self.tasks.all)):
            self.tasks.start(task)
        self.await_health()
        for _ in range(faults):
            fault, task = self.draws.choice(kinds), self.draws.choice(self.tasks.all)
            self.history.append(f"{fault.__name__} {task.name}")
            fault(task)
            # Otherwise the next falls within the recovery from this one.
            if self.draws.random() < 0.5:
                self.await_health()
            self.pause(0.1)
        self.await_health()

    def check(self) -> int:
        chief = self.tasks.chief
        chief.signal(signal.SIGTERM)
        for task in self.tasks.all:
            assert task.process
            if task.process.wait(HANG) != 0:
                raise BrokenPromise(f"{task.name} failed as the job was stopped")
        found = json.loads(chief.out.read_text().splitlines()[-1])
        alone = [f"--steps={found['step']}", f"--dir={self.root / 'alone'}"]
        alone += ["--checkpoint-every=1000000000"]
        output = subprocess.run(self.training + alone, capture_output=True, check=True).stdout
        expected = json.loads(output.splitlines()[-1])
        for key in ["records"] if self.strategy == "async" else ["records", "digest"]:
            if found[key] != expected[key]:
                raise BrokenPromise(f"its {key} is {found[key]}, and not {expected[key]}")
        return int(found["step"])


def run_trial(binary: str, seed: int, faults: int) -> list[str] | None:
    """Returns the faults, if the job came through them."""
    root = Path(tempfile.mkdtemp(prefix=f"actorflow-chaos-{seed}-"))
    trial = Trial(binary, seed, root)
    print(f"seed {seed}: {trial.strategy} on {trial.counts}", end=": ", flush=True)
    try:
        trial.disturb(faults)
        print(f"undisturbed at step {trial.check()} after {', '.join(trial.history)}", flush=True)
    except (BrokenPromise, subprocess.SubprocessError) as failure:
        print(f"FAILED after {', '.join(trial.history)}: {failure}. Its files are in {root}")
        for task in trial.tasks.all:
            print(f"--- {task.name}", *task.log.read_text().splitlines()[-12:], sep="\n")
        return None
    finally:
        trial.tasks.close()
    shutil.rmtree(root)
    return trial.history


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="the first")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--faults", type=int, default=10, help="for each seed")
    args = parser.parse_args()
    seeds = range(args.seed, args.seed + args.seeds)
    histories = {seed: run_trial(args.binary, seed, args.faults) for seed in seeds}
    if failed := [seed for seed, history in histories.items() if history is None]:
        sys.exit(f"error: these seeds failed: {failed}")
    kinds = collections.Counter(f.split()[0] for h in histories.values() for f in h or [])
    print(f"survived {kinds.total()} faults: {dict(kinds)}")


if __name__ == "__main__":
    main()
