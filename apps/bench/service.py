"""`actorflow serve` under load: throughput, latency, freshness, overload, start-up and a soak."""

import argparse
import contextlib
import http.client
import json
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

CLICKS = Path(__file__).parents[1] / "examples" / "clicks.toml"
MODEL = "/v1/models/default"
# Each # becomes a number that was never sent before.
NEW_CLICK = {"user": "#", "ad": "#", "site": "a", "position": 1, "clicked": 0}
Row = dict[str, Any]


def body_of(rows: list[Row]) -> str:
    return json.dumps({"instances": rows})


class Service:
    def __init__(self, binaries: Path, pid: int, port: int) -> None:
        self.binaries, self.pid, self.port = binaries, pid, port

    def ask(self, route: str, rows: list[Row] | None = None) -> Row:
        body = body_of(rows) if rows else None
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST" if rows else "GET", MODEL + route, body)
            reply: Row = json.load(connection.getresponse())
            return reply

    def load(
        self, route: str, rows: list[Row], rate: float, connections: int, seconds: float
    ) -> subprocess.Popen[bytes]:
        words = [self.port, MODEL + route, body_of(rows), rate, connections, seconds]
        command = [str(word) for word in [self.binaries / "actorflow-bench-load", *words]]
        return subprocess.Popen(command, stdout=subprocess.PIPE)

    def megabytes(self) -> float:
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * 4096 / 1e6


def result_of(load: subprocess.Popen[bytes]) -> Row:
    result: Row = json.loads(load.communicate()[0])
    return result


def describe(result: Row) -> str:
    rates = ", ".join(f"{rate:,.0f}/s with {status}" for status, rate in result["rates"].items())
    return f"{rates}; p50 {result['p50_ms']:.2f} ms, p99 {result['p99_ms']:.2f} ms"


@contextlib.contextmanager
def serving(binaries: Path, *arguments: str | Path) -> Iterator[Service]:
    command = [binaries / "actorflow", "serve", "--listen=127.0.0.1:0", *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        try:
            assert process.stderr is not None
            url = json.loads(process.stderr.readline())["url"]
            yield Service(binaries, process.pid, int(url.rsplit(":", 1)[1]))
        finally:
            process.terminate()


def train_table(binaries: Path, folder: Path) -> list[Row]:
    """A model of the census data's size: 6 numbers and 8 categories. Returns some of its rows."""
    rng = random.Random(1)
    rows: list[Row] = []
    for _ in range(20_000):
        row: Row = {f"n{i}": round(rng.gauss(40, 10), 1) for i in range(6)}
        row |= {f"c{i}": f"kind-{rng.randrange(4 + 4 * i)}" for i in range(8)}
        rows.append(row | {"label": "yes" if row["n0"] + rng.gauss(0, 5) > 45 else "no"})
    lines = [",".join(rows[0]), *(",".join(map(str, row.values())) for row in rows)]
    data = folder / "table.csv"
    data.write_text("\n".join(lines))
    command: list[str | Path] = [binaries / "actorflow", "train", "--data", data, "--label=label"]
    subprocess.run([*command, "--epochs=1", "--dir", folder], check=True, capture_output=True)
    return rows[:100]


def measure_start(binaries: Path, folder: Path) -> None:
    one = folder / "one.csv"
    one.write_text("\n".join((folder / "table.csv").read_text().split("\n")[:2]))
    times = []
    for _ in range(21):
        start = time.perf_counter()
        command: list[str | Path] = [binaries / "actorflow", "predict", folder, "--data", one]
        subprocess.run(command, check=True, capture_output=True)
        times.append(1000 * (time.perf_counter() - start))
    print(
        f"start, predict and exit: median {statistics.median(times):.0f} ms, max {max(times):.0f}"
    )


def measure_load(service: Service, rows: list[Row], seconds: float) -> None:
    most = result_of(service.load(":predict", rows[:1], 0, 64, seconds))
    print(f"predictions, one a request: {describe(most)}")
    for rate in (5000, most["rates"]["200"] / 2):
        learning = service.load(":learn", rows[:10], 100, 8, seconds)
        steady = result_of(service.load(":predict", rows[:1], rate, 64, seconds))
        learned = 10 * result_of(learning)["rates"]["200"]
        print(f"  while it learns {learned:,.0f} examples/s: {describe(steady)}")


def measure_overload(service: Service, rows: list[Row], seconds: float) -> None:
    """Clients that never back off, with ten times what a queue holds in flight."""
    for route, batch, connections in ((":learn", rows, 2000), (":predict", rows[:50], 3000)):
        flood = service.load(route, batch, 0, connections, 4 * seconds)
        sizes = []
        for _ in range(4):
            time.sleep(0.95 * seconds)
            sizes.append(f"{service.megabytes():.0f}")
        print(f"flood of {route}, {len(batch)} a request: {describe(result_of(flood))}")
        print(f"  memory: {', '.join(sizes)} MB")


def measure_freshness(service: Service, rate: int, seconds: float) -> None:
    """From an example's acknowledgement until `trained` has it, and so predictions reflect it."""
    others = service.load(":learn", [NEW_CLICK] * 50, rate / 50, 16, seconds) if rate else None
    delays: list[float] = []
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        probe = [NEW_CLICK | {"user": "probe", "ad": "probe", "clicked": len(delays) % 2}]
        before = service.ask(":predict", probe)
        if "accepted" not in service.ask(":learn", probe):
            raise SystemExit("the service refused an example")
        start = time.perf_counter()
        stats = service.ask("/stats")
        accepted = stats["accepted"]
        while stats["trained"] < accepted:
            stats = service.ask("/stats")
        if service.ask(":predict", probe) == before:
            raise SystemExit("an example did not affect predictions")
        delays.append(1000 * (time.perf_counter() - start))
        time.sleep(0.01)
    reached = 50 * result_of(others)["rates"]["200"] if others else 0
    p99 = statistics.quantiles(delays, n=100)[98]
    print(f"freshness beside {reached:,.0f} examples/s: p99 {p99:.1f} ms, max {max(delays):.1f} ms")


def soak(service: Service, folder: Path, minutes: float) -> None:
    loads = [
        service.load(":learn", [NEW_CLICK] * 10, 200, 8, 60 * minutes),
        service.load(":predict", [NEW_CLICK], 1000, 16, 60 * minutes),
    ]
    for tenth in range(1, 11):
        time.sleep(6 * minutes)
        size = subprocess.run(["du", "-sm", folder], capture_output=True, text=True, check=False)
        files = len(list(Path(f"/proc/{service.pid}/fd").iterdir()))
        print(
            f"minute {tenth * minutes / 10:g}: {service.megabytes():.1f} MB, {files} descriptors, "
            f"{size.stdout.split()[0]} MB on disk, {service.ask('/stats')['trained']:,} trained",
            flush=True,
        )
    for load in loads:
        print(describe(result_of(load)))


def serving_clicks(
    binaries: Path, folder: Path, checkpoint_seconds: int
) -> contextlib.AbstractContextManager[Service]:
    settings = [f"--set=data.table.keys.{key}" for key in ("admit_after=1", "max_keys=100000")]
    saves = f"--checkpoint-seconds={checkpoint_seconds}"
    return serving(binaries, CLICKS, "--dir", folder / "clicks", *settings, saves)


def measure_service(binaries: Path, seconds: float) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        rows = train_table(binaries, folder)
        measure_start(binaries, folder)
        with serving(binaries, folder) as service:
            measure_load(service, rows, seconds)
            measure_overload(service, rows, seconds)
        with serving_clicks(binaries, folder, 2) as service:
            for rate in (0, 10_000, 50_000):
                measure_freshness(service, rate, 2 * seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path, help="the folder that holds actorflow-bench-load")
    parser.add_argument("--seconds", type=float, default=5, help="for each timing")
    parser.add_argument("--soak", type=float, metavar="MINUTES", help="only stream new keys")
    args = parser.parse_args()
    if not args.soak:
        return measure_service(args.binaries, args.seconds)
    with (
        tempfile.TemporaryDirectory() as scratch,
        serving_clicks(args.binaries, Path(scratch), 10) as service,
    ):
        soak(service, Path(scratch), args.soak)


if __name__ == "__main__":
    main()
