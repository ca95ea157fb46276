"""How soon a local cluster trains again after SIGKILL, with 100 MB of weights and slots."""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import IO

JOB = Path(__file__).resolve().parent / "scaling.toml"
# With Adam's two slots, 795 parameters for each unit make 100.2 MB.
UNITS = 10_500


def await_line(log: IO[str], *texts: str) -> None:
    for line in log:
        if all(text in line for text in texts):
            return
    sys.exit(f"error: the job ended before it logged {texts}")


def time_kills(binaries: Path, strategy: str, job: str, rounds: int) -> list[float]:
    with tempfile.TemporaryDirectory(dir=binaries.parent) as folder:
        command: list[str | Path] = [binaries / "actorflow", "train", JOB, "--dir", folder]
        command += ["--strategy", strategy]
        command += ["--local-cluster=ps=1,worker=2", "--steps=1000000", "--checkpoint-every=10"]
        command += [f"--set=layers.1.units={UNITS}"]
        seconds = []
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            assert process.stderr
            try:
                await_line(process.stderr, "training of")
                for turn in range(rounds):
                    # Time for a checkpoint, and for the task that was killed last to rejoin.
                    time.sleep(6)
                    tasks = json.loads((Path(folder) / "tasks.json").read_text())
                    pids = [task["pid"] for task in tasks if task["job"] == job]
                    start = time.monotonic()
                    os.kill(pids[turn % len(pids)], signal.SIGKILL)
                    await_line(process.stderr, "training again")
                    seconds.append(time.monotonic() - start)
            finally:
                process.kill()
    return seconds


def measure_recovery(binaries: Path, rounds: int) -> None:
    """From the signal to the end of the first step after it. A server's restart is included."""
    print(f"\n{'killed':<10}{'strategy':<12}{'median s':>10}{'longest s':>11}")
    for job, strategy in (("worker", "sync"), ("worker", "allreduce"), ("ps", "sync")):
        seconds = time_kills(binaries, strategy, job, rounds)
        print(
            f"{job:<10}{strategy:<12}{statistics.median(seconds):>10.2f}{max(seconds):>11.2f}",
            flush=True,
        )
