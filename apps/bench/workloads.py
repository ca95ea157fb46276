"""The benchmark workloads that every peer runs, and the one way they are timed.

A step takes a batch from host memory and returns its result (the loss, or the logits) to the host.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable

import numpy as np

Batch = tuple[np.ndarray, np.ndarray]
Step = Callable[[Batch], object]

BATCH = {
    "predict": 1,
    "mlp": 128,
    "cnn": 128,
    "lstm": 32,
    "ctr": 512,
    "transformer": 16,
    "resnet": 32,
}
DENSE = {
    "predict": [784, 256, 128, 10],
    "mlp": [784, 512, 256, 10],
    # After two 5x5 SAME convolutions (32, 64), each with ReLU and 2x2 max pooling.
    "cnn": [3136, 1024, 10],
    "lstm": [256, 256],
    # After looking up FIELDS rows of a ROWS x WIDTH table.
    "ctr": [416, 256, 128, 1],
    # After an embedding and one pre-norm block, with GELU and no mask.
    "transformer": [128, 256],
    # After a 3x3 convolution, a residual block with batch norm for each of STAGES, and a mean.
    "resnet": [64, 10],
}
VOCAB, EMBED, HIDDEN, LENGTH = 256, 64, 256, 64
ROWS, WIDTH, FIELDS = 1_000_000, 16, 26
MODEL, HEADS, INNER = 128, 4, 512
# Channels in, channels out, stride.
STAGES = [(16, 16, 1), (16, 32, 2), (32, 64, 2)]
EPSILON = 1e-3
ADAM_RATE, ADAGRAD_RATE = 1e-3, 1e-2


def batches(name: str, size: int, count: int = 16) -> list[Batch]:
    rng = np.random.default_rng(0)

    def one() -> Batch:
        if name == "lstm":
            text = rng.integers(VOCAB, size=(LENGTH + 1, size))
            return text[:-1].copy(), text[1:].copy()
        if name == "transformer":
            text = rng.integers(VOCAB, size=(size, LENGTH + 1))
            return text[:, :-1].copy(), text[:, 1:].copy()
        if name == "ctr":
            return rng.integers(ROWS, size=(size, FIELDS)), rng.integers(2, size=(size, 1)).astype(
                np.float32
            )
        shape = {"cnn": (size, 28, 28, 1), "resnet": (size, 32, 32, 3)}.get(name, (size, 784))
        return rng.random(shape, np.float32), rng.integers(10, size=size)

    return [one() for _ in range(count)]


def median_us(step: Step, data: list[Batch], seconds: float) -> float:
    for batch in data[:5]:
        step(batch)
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline or len(times) < 5:
        start = time.perf_counter()
        step(data[len(times) % len(data)])
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def main(peer: str, modes: list[str], build: Callable[[str, str, str, list[Batch]], Step]) -> None:
    """Prints one JSON line for each workload and mode."""
    parser = argparse.ArgumentParser()
    parser.add_argument("workloads", nargs="*", default=list(BATCH))
    parser.add_argument("--modes", nargs="+", default=modes)
    parser.add_argument("--device", default="cpu", choices=["cpu", "gpu"])
    parser.add_argument("--batch", type=int)
    parser.add_argument("--seconds", type=float, default=2.0)
    args = parser.parse_args()
    for name in args.workloads:
        size = args.batch or BATCH[name]
        data = batches(name, size)
        for mode in args.modes:
            row: dict[str, object] = {"peer": peer, "mode": mode, "workload": name, "batch": size}
            try:
                row["us"] = round(
                    median_us(build(name, mode, args.device, data), data, args.seconds), 1
                )
            except Exception as error:  # one mode that a peer cannot run should not hide the others
                row["error"] = str(error).strip().splitlines()[0][:120]
            print(json.dumps(row), flush=True)
