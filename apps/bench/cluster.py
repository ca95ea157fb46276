"""The cluster: its steps beside TensorFlow's parameter server, and its traffic as it grows."""

import importlib.util
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import output_of, run

HERE = Path(__file__).resolve().parent
PEER = HERE.parents[2] / "shared" / "peers" / "tensorflow_cluster.py"
WORKLOADS = ["scalar", "dense", "mlp", "ctr"]
TASK_COUNTS = [2, 4, 8, 16]
SCALING_JOB = HERE / "scaling.toml"
SCALING_STEPS = 50


def feed_flags(workload: str, folder: Path) -> list[str]:
    """The cycle of batches that the peer trains on. With one, a table's rows would stay cached."""
    spec = importlib.util.spec_from_file_location("peer_workloads", PEER.with_name("workloads.py"))
    assert spec and spec.loader
    peer_workloads = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(peer_workloads)
    files = {name: folder / f"{workload}_{name}.npy" for name in "xy"}
    if workload not in peer_workloads.BATCH:
        return [f"--feed={name}={file}" for name, file in files.items()]
    batches = peer_workloads.batches(workload, peer_workloads.BATCH[workload])
    for file, arrays in zip(files.values(), zip(*batches, strict=True), strict=True):
        np.save(file, np.stack(arrays))
    return [f"--feed-each={name}={file}" for name, file in files.items()]


def compare_step(binaries: Path, workload: str, folder: Path, rounds: int, seconds: float) -> None:
    command = [
        *(binaries / "actorflow", "run", folder / f"{workload}.pb", *feed_flags(workload, folder)),
        *("--local-cluster=ps=1,worker=1", "--init=init", "--fetch=result", "--target=train"),
    ]

    def time_actorflow(steps: int) -> float:
        return float(run(*command, f"--steps={steps}", "--json").result["median_step_us"])

    steps = max(round(seconds * 1e6 / time_actorflow(10)), 10)
    pairs = [
        (time_actorflow(steps), run(sys.executable, "-B", PEER, workload).result)
        for _ in range(rounds)
    ]
    ours = statistics.median(mine for mine, _ in pairs)
    theirs = statistics.median(peer["us"] for _, peer in pairs)
    speeds = [peer["us"] / mine for mine, peer in pairs]
    print(
        f"{workload:<10}{ours:>14,.1f}{theirs:>14,.1f}{theirs / ours:>8.2f}"
        f"   {min(speeds):.2f} to {max(speeds):.2f}   {pairs[0][1]['peer']}, gRPC",
        flush=True,
    )


def compare_steps(binaries: Path, workloads: list[str], rounds: int, seconds: float) -> None:
    """One server and one worker on loopback, running the same GraphDefs."""
    if not PEER.exists():
        print(f"\nthe cluster's steps are skipped: {PEER} is not there")
        return
    print(f"\n{'cluster':<10}{'actorflow us':>14}{'peer us':>14}{'speed':>8}   rounds{'':9}peer")
    with tempfile.TemporaryDirectory(dir=binaries.parent) as folder:
        output_of(sys.executable, "-B", PEER, *workloads, "--graphs", folder)
        for workload in workloads:
            compare_step(binaries, workload, Path(folder), rounds, seconds)


def measure_scaling(binaries: Path) -> None:
    """What all processes together send in a training step. The step's time is of shared cores."""
    print(f"\n{'strategy':<10}{'tasks':>6}  {'cluster':<16}{'messages':>10}{'bytes':>14}{'us':>10}")
    for strategy, servers in (("sync", 1), ("allreduce", 0)):
        for tasks in TASK_COUNTS:
            layout = f"ps={servers},worker={tasks - servers}"
            with tempfile.TemporaryDirectory(dir=binaries.parent) as folder:
                result = run(
                    *(binaries / "actorflow", "train", SCALING_JOB, "--dir", folder, "--json"),
                    *("--local-cluster", layout, "--strategy", strategy, "--steps", SCALING_STEPS),
                ).result
            print(
                f"{strategy:<10}{tasks:>6}  {layout:<16}{result['messages_per_step']:>10,.1f}"
                f"{result['bytes_per_step']:>14,.0f}{result['median_step_us']:>10,.0f}",
                flush=True,
            )
