"""Whole steps: `actorflow run` on TensorFlow's GraphDefs, beside the fastest mode of any peer."""

import json
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import workloads
from measure import Outcome, output_of, run

HERE = Path(__file__).resolve().parent
SCALAR_WORKLOADS = ["chain", "loop"]
WORKLOADS = [*workloads.BATCH, *SCALAR_WORKLOADS]
MODES = {"tensorflow": ["graph", "xla"], "torch": ["eager", "compile"], "jax": ["jit"]}
# A peer that one trial finds within this factor of the fastest is timed in every round.
CLOSE = 1.3


class Peer(NamedTuple):
    name: str
    mode: str


class Bench:
    def __init__(self, binaries: Path, folder: Path, seconds: float, batch: int | None) -> None:
        self.command = binaries / "actorflow"
        self.folder = folder
        self.seconds = seconds
        self.flags = ["--seconds", seconds, *(["--batch", batch] if batch else [])]

    def time_graph(self, graph: str, *flags: object) -> Outcome:
        """For about as long as a peer."""
        command = (self.command, "run", self.folder / f"{graph}.pb", "--init=init", "--json")
        first = run(*command, *flags, "--steps=5").result["median_step_us"]
        return run(*command, *flags, f"--steps={max(round(self.seconds * 1e6 / first), 5)}")

    def time_actorflow(self, workload: str) -> Outcome:
        feeds = [f"--feed-each={name}={self.folder}/{workload}_{name}.npy" for name in "xy"]
        target = [] if workload == "predict" else ["--target=train"]
        plain = ["--no-optimize"] if workload == "chain" else []
        return self.time_graph(workload, *feeds, "--fetch=result", *target, *plain)

    def time_peer(self, peer: Peer, workload: str) -> Outcome:
        script = "graphs.py" if workload in SCALAR_WORKLOADS else f"{peer.name}_peer.py"
        modes = [] if workload in SCALAR_WORKLOADS else ["--modes", peer.mode]
        out, peak_mb = output_of(sys.executable, "-B", HERE / script, workload, *modes, *self.flags)
        return Outcome(json.loads(out.splitlines()[-1]), peak_mb)

    def try_peers(self, workload: str) -> dict[Peer, Outcome]:
        peers = [Peer(name, mode) for name, modes in MODES.items() for mode in modes]
        trials = {}
        for peer in peers[:1] if workload in SCALAR_WORKLOADS else peers:
            trial = self.time_peer(peer, workload)
            print(f"  {workload}: {trial.result}, {trial.peak_mb:.0f} MB", file=sys.stderr)
            if "us" in trial.result:
                trials[peer] = trial
        return trials

    def floor_us(self, workload: str, sizes: dict[str, int]) -> float:
        """The products at the rate of a large one, or one pass over the state if that is longer."""
        graph = f"{workload}_floor"
        rate, read = (self.time_graph(graph, f"--target={node}") for node in ("rate", "read"))
        share = sizes["multiply_adds"] / sizes["rate_multiply_adds"]
        return float(max(share * rate.result["median_step_us"], read.result["median_step_us"]))

    def compare(self, workload: str, sizes: dict[str, int], rounds: int) -> None:
        trials = self.try_peers(workload)
        least = min(trial.result["us"] for trial in trials.values())
        times: dict[Peer, list[float]] = {
            peer: [] for peer, trial in trials.items() if trial.result["us"] <= CLOSE * least
        }
        outcomes = []
        for _ in range(rounds):
            outcomes.append(self.time_actorflow(workload))
            for peer, its_times in times.items():
                its_times.append(self.time_peer(peer, workload).result["us"])
        mine = [outcome.result["median_step_us"] for outcome in outcomes]
        best = min(times, key=lambda peer: statistics.median(times[peer]))
        ours, theirs = statistics.median(mine), statistics.median(times[best])
        speeds = [peer / own for own, peer in zip(mine, times[best], strict=True)]
        floor = f"{self.floor_us(workload, sizes):,.1f}" if sizes else ""
        print(
            f"{workload:<12}{ours:>13,.1f}{floor:>11}{theirs:>11,.1f}{theirs / ours:>7.2f}"
            f"{min(speeds):>7.2f} to {max(speeds):<6.2f}"
            f"{max(outcome.peak_mb for outcome in outcomes):>5.0f}"
            f"{min(trial.peak_mb for trial in trials.values()):>12.0f}"
            f"   {trials[best].result['peer']}, {best.mode}",
            flush=True,
        )


def compare_steps(
    binaries: Path, chosen: list[str], rounds: int, seconds: float, batch: int | None
) -> None:
    print(
        f"{'workload':<12}{'actorflow us':>13}{'floor us':>11}{'peer us':>11}{'speed':>7}"
        f"   {'rounds':<14}{'MB':>5}{'leanest MB':>12}   fastest peer"
    )
    with tempfile.TemporaryDirectory(dir=binaries.parent) as folder:
        bench = Bench(binaries, Path(folder), seconds, batch)
        script = (sys.executable, "-B", HERE / "graphs.py")
        sizes = run(*script, *chosen, "--out", folder, *bench.flags).result
        for workload in chosen:
            bench.compare(workload, sizes[workload], rounds)
