"""actorflow beside its peers in one run. They take turns, so that the machine's drift hits all."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

import cluster
import recovery
import service
import steps
from measure import Outcome, run

HERE = Path(__file__).resolve().parent
INPUT_WORKLOADS = ["examples", "csv"]
JOB = HERE.parent / "examples" / "fashion_mlp.toml"


def time_actorflow(binaries: Path, workload: str, seconds: float) -> Outcome:
    return run(binaries / "actorflow-bench", workload, "--seconds", seconds)


def compare_input(
    binaries: Path, workload: str, folder: str, checksum: int, rounds: int, seconds: float
) -> None:
    """Reading, parsing and batching, beside the fastest of tf.data's pipelines."""

    def read(*command: object) -> dict[str, Any]:
        result = run(*command, workload, folder, "--seconds", seconds).result
        if result["checksum"] != checksum:
            sys.exit(f"error: {result['peer']} did not read the {workload} that were written")
        return result

    script = (sys.executable, HERE / "tf_data_peer.py")
    best = read(*script)
    pairs = [
        (
            read(binaries / "actorflow-bench-input")["records_per_second"],
            read(*script, "--pipeline", best["pipeline"])["records_per_second"],
        )
        for _ in range(rounds)
    ]
    ours, theirs = (statistics.median(rates) for rates in zip(*pairs, strict=True))
    ratios = [mine / peer for mine, peer in pairs]
    print(
        f"{workload:<10}{ours:>14,.0f}{theirs:>14,.0f}{ours / theirs:>8.2f}"
        f"   {min(ratios):.2f} to {max(ratios):.2f}   {best['peer']}, {best['pipeline']}",
        flush=True,
    )


def compare_inputs(binaries: Path, workloads: list[str], rounds: int, seconds: float) -> None:
    print(f"\n{'records/s':<10}{'actorflow':>14}{'peer':>14}{'speed':>8}   rounds         peer")
    with tempfile.TemporaryDirectory(dir=binaries.parent) as folder:
        checksum = run(binaries / "actorflow-bench-input", "write", folder).result["checksum"]
        for workload in workloads:
            compare_input(binaries, workload, folder, checksum, rounds, seconds)


def compare_job_loop(binaries: Path, rounds: int, seconds: float) -> None:
    """The whole default job, with input, validation and checkpoints, beside the bare mlp step."""
    timings = [time_actorflow(binaries, "mlp", seconds).result]
    jobs: list[Outcome] = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory(dir=binaries.parent) as folder:
            flags = ("--dir", folder, "--json")
            jobs.append(run(binaries / "actorflow", "train", JOB, *flags))
        timings.append(time_actorflow(binaries, "mlp", seconds).result)
    rates = [job.result["examples_per_second"] for job in jobs]
    loop_rate = statistics.median(rates)
    print(
        f"\n{JOB.name}: {loop_rate:,.0f} examples/s, "
        f"in at most {max(job.peak_mb for job in jobs):.0f} MB"
    )
    # The job's rate has the machine's stalls in it. So has the mean step, but not the median one.
    for name, key in (("median", "us"), ("mean", "mean_us")):
        bare = [step["batch"] * 1e6 / step[key] for step in timings]
        shares = [rate / statistics.mean(bare[i : i + 2]) for i, rate in enumerate(rates)]
        bare_rate = statistics.median(bare)
        print(
            f"  {loop_rate / bare_rate:.0%} of the {name} bare mlp step's {bare_rate:,.0f} "
            f"(rounds: {min(shares):.0%} to {max(shares):.0%})"
        )


def main() -> None:
    on_cluster = {f"cluster-{workload}": workload for workload in cluster.WORKLOADS}
    every = [
        *steps.WORKLOADS,
        *INPUT_WORKLOADS,
        "job",
        "cluster",
        *on_cluster,
        "scaling",
        "recovery",
        "service",
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path, help="the folder that holds actorflow-bench")
    parser.add_argument("--only", nargs="+", choices=every, metavar="WORKLOAD")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=2.0, help="for each timing")
    parser.add_argument("--batch", type=int, help="in place of a step's usual batch size")
    args = parser.parse_args()
    chosen = args.only or every

    if whole := [workload for workload in steps.WORKLOADS if workload in chosen]:
        steps.compare_steps(args.binaries, whole, args.rounds, args.seconds, args.batch)
    if inputs := [workload for workload in INPUT_WORKLOADS if workload in chosen]:
        compare_inputs(args.binaries, inputs, args.rounds, args.seconds)
    if "job" in chosen:
        compare_job_loop(args.binaries, args.rounds, args.seconds)
    if graphs := [name for key, name in on_cluster.items() if {key, "cluster"} & set(chosen)]:
        cluster.compare_steps(args.binaries, graphs, args.rounds, args.seconds)
    if "scaling" in chosen:
        cluster.measure_scaling(args.binaries)
    if "recovery" in chosen:
        recovery.measure_recovery(args.binaries, args.rounds)
    if "service" in chosen:
        service.measure_service(args.binaries, 2.5 * args.seconds)


if __name__ == "__main__":
    main()
