"""What a straggler costs synchronous training, with and without a backup worker.

One of the workers is slowed by a sleep that makes each of its steps ten times as long. It exits
with 1 unless a backup keeps both the median and the mean step within 1.5 times those of the same
cluster undisturbed.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

JOB = Path(__file__).parents[1] / "examples" / "fashion_mlp.toml"
SLOWDOWN = 10
LIMIT = 1.5


@dataclass(frozen=True)
class Timing:
    median_ms: float
    mean_ms: float
    late_batches: float


def train(args: argparse.Namespace, workers: int, backups: int, sleep: float) -> Timing:
    settings = [
        f"cluster.backup_workers={backups}",
        f"cluster.sleep={{worker={workers - 1},seconds={sleep}}}",
    ]
    with tempfile.TemporaryDirectory() as folder:
        command = [args.actorflow, "train", JOB, "--json", "--dir", folder]
        command += ["--steps", str(args.steps), "--local-cluster", f"ps=1,worker={workers}"]
        command += [word for setting in settings for word in ("--set", setting)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    result = json.loads(done.stdout.splitlines()[-1])
    # The wait for input is that for the workers to load the data.
    seconds = result["records"] / result["examples_per_second"] - result["input"]["wait_seconds"]
    return Timing(
        result["median_step_us"] / 1000, 1000 * seconds / args.steps, result["late_batches"]
    )


def middle(timings: list[Timing]) -> Timing:
    return Timing(
        statistics.median(timing.median_ms for timing in timings),
        statistics.median(timing.mean_ms for timing in timings),
        statistics.median(timing.late_batches for timing in timings),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("actorflow", type=Path, help="such as build/release/bin/actorflow")
    parser.add_argument("--replicas", type=int, default=2)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    runs: dict[str, list[Timing]] = {}
    for _ in range(args.rounds):
        calm = train(args, args.replicas, 0, 0)
        sleep = (SLOWDOWN - 1) * calm.median_ms / 1000
        for name, timing in {
            "no backup, undisturbed": calm,
            "no backup, one slowed": train(args, args.replicas, 0, sleep),
            "a backup, undisturbed": train(args, args.replicas + 1, 1, 0),
            "a backup, one slowed": train(args, args.replicas + 1, 1, sleep),
        }.items():
            runs.setdefault(name, []).append(timing)

    results = {name: middle(timings) for name, timings in runs.items()}
    print(f"{'':24}{'median ms':>11}{'mean ms':>9}{'late batches':>14}")
    for name, result in results.items():
        print(f"{name:24}{result.median_ms:11.2f}{result.mean_ms:9.2f}{result.late_batches:14.0f}")
    slowed, undisturbed = results["a backup, one slowed"], results["a backup, undisturbed"]
    ratio = max(slowed.median_ms / undisturbed.median_ms, slowed.mean_ms / undisturbed.mean_ms)
    print(f"with a backup, a slowed step takes {ratio:.2f} times the undisturbed one")
    sys.exit(0 if ratio <= LIMIT else 1)


if __name__ == "__main__":
    main()
