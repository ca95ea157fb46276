"""tf.data reading, parsing and batching a click log, in the fastest of several pipelines.

A record is a label, and 13 each of numbers, integer ids and short strings. input_peer.cpp writes
the files. Batches are drained inside the graph, so Python costs nothing, and may come in any order.
"""

import argparse
import json
import math
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import tensorflow as tf

BATCH = 1024
BUFFER_BYTES = 4 << 20
CORES = len(os.sched_getaffinity(0))
KINDS = {"number": tf.float32, "id": tf.int64, "word": tf.string}
COLUMNS = {"label": tf.int64} | {
    f"{stem}_{i}": dtype for stem, dtype in KINDS.items() for i in range(13)
}
FEATURES = {name: tf.io.FixedLenFeature([], dtype) for name, dtype in COLUMNS.items()}
REQUIRED = [tf.constant([], dtype) for dtype in COLUMNS.values()]

Dataset: TypeAlias = tf.data.Dataset
Pipelines = dict[str, Callable[[], Dataset]]


def interleaved(files: list[str], read: Callable[[tf.Tensor], Dataset], calls: int) -> Dataset:
    return Dataset.from_tensor_slices(files).interleave(read, CORES, num_parallel_calls=calls)


def parsing_pipelines(
    files: list[str], read: Callable[[tf.Tensor], Dataset], parse: Callable[[tf.Tensor], object]
) -> Pipelines:
    """The ways to share out `read`, which gives batches of strings, and `parse`."""
    auto = tf.data.AUTOTUNE
    in_turn = Dataset.from_tensor_slices(files).flat_map(read)
    return {
        "parallel map": lambda: in_turn.map(parse, CORES),
        "autotuned map": lambda: in_turn.map(parse, auto),
        "interleave, autotuned map": lambda: interleaved(files, read, auto).map(parse, auto),
        "interleaved parsing": lambda: interleaved(files, lambda f: read(f).map(parse), CORES),
    }


def example_pipelines(folder: Path) -> Pipelines:
    files = sorted(map(str, folder.glob("*.tfrecord")))

    def read(file: object) -> Dataset:
        return tf.data.TFRecordDataset(file, buffer_size=BUFFER_BYTES).batch(BATCH)

    fused = tf.data.experimental.parse_example_dataset(FEATURES, CORES)
    return parsing_pipelines(files, read, lambda batch: tf.io.parse_example(batch, FEATURES)) | {
        "parse_example_dataset": lambda: read(files).apply(fused),
        "interleave, parse_example_dataset": lambda: interleaved(files, read, CORES).apply(fused),
    }


def csv_pipelines(folder: Path) -> Pipelines:
    files = sorted(map(str, folder.glob("*.csv")))

    def read(file: object) -> Dataset:
        return tf.data.TextLineDataset(file, buffer_size=BUFFER_BYTES).skip(1).batch(BATCH)

    def read_rows(file: object) -> Dataset:
        rows = tf.data.experimental.CsvDataset(
            file, REQUIRED, buffer_size=BUFFER_BYTES, header=True
        )
        return rows.batch(BATCH)

    return parsing_pipelines(files, read, lambda batch: tf.io.decode_csv(batch, REQUIRED)) | {
        "interleaved CsvDataset": lambda: interleaved(files, read_rows, CORES),
    }


def tuned(batches: Dataset) -> Dataset:
    options = tf.data.Options()
    options.deterministic = False
    return batches.prefetch(tf.data.AUTOTUNE).with_options(options)


def checksum_of(tensor: tf.Tensor) -> tf.Tensor:
    """The sum of the integers, of the numbers in thousandths, or of the bytes of the strings."""
    if tensor.dtype == tf.float32:
        tensor = tf.round(1000 * tf.cast(tensor, tf.float64))
    elif tensor.dtype == tf.string:
        tensor = tf.io.decode_raw(tensor, tf.uint8)
    return tf.reduce_sum(tf.cast(tensor, tf.int64))


def total(batches: Dataset, measure: Callable[[list[tf.Tensor]], tf.Tensor]) -> int:
    zero = tf.constant(0, tf.int64)
    return int(tuned(batches).reduce(zero, lambda sum_, b: sum_ + measure(tf.nest.flatten(b))))


def records_per_second(batches: Dataset, seconds: float) -> float:
    @tf.function
    def drain(epochs: tf.Tensor) -> tf.Tensor:
        def count(records: tf.Tensor, batch: object) -> tf.Tensor:
            return records + tf.size(tf.nest.flatten(batch)[0])

        return tuned(batches.repeat(epochs)).reduce(0, count)

    def timed(epochs: int) -> tuple[int, float]:
        start = time.perf_counter()
        records = int(drain(tf.constant(epochs, tf.int64)))
        return records, time.perf_counter() - start

    timed(0)  # Traces and optimises the graph.
    records, elapsed = timed(math.ceil(seconds / timed(1)[1]))
    return records / elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=["examples", "csv"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pipeline", help="by default each is timed, and the fastest reported")
    parser.add_argument("--seconds", type=float, default=2.0)
    args = parser.parse_args()
    pipelines = (example_pipelines if args.workload == "examples" else csv_pipelines)(args.folder)
    rates: dict[str, int] = {}
    # Each gets two turns, so that one slow moment of the machine cannot rule out the fastest.
    for name in [args.pipeline] if args.pipeline else 2 * list(pipelines):
        rate = round(records_per_second(pipelines[name](), args.seconds))
        rates[name] = max(rate, rates.get(name, 0))
    best = max(rates, key=rates.__getitem__)
    result = {
        "peer": f"tf.data {tf.__version__}",
        "pipeline": best,
        "checksum": total(pipelines[best](), lambda batch: tf.add_n(list(map(checksum_of, batch)))),
        "records_per_second": rates[best],
        "tried": rates,
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
