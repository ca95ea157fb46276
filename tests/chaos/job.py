"""A small job that has every kind of state: batch statistics, dropout, slots and a shuffle."""

import random
import struct
from pathlib import Path

RECORDS = 500
SIDE = 8

TEXT = """seed = 3

[data]
train = { features = "images", labels = "labels" }
scale = 0.01
shuffle_buffer = 50

[[layers]]
type = "flatten"

[[layers]]
type = "dense"
units = 16

[[layers]]
type = "batch_norm"
activation = "relu"

[[layers]]
type = "dropout"
rate = 0.2

[[layers]]
type = "dense"
units = 4

[loss]
type = "softmax_cross_entropy"

[optimizer]
learning_rate = 0.002

[training]
batch_size = 32

[validation]
holdout = 50
"""


def write_job(folder: Path) -> Path:
    """Writes the job file and its data, and returns the file."""
    draws = random.Random(1)
    images = struct.pack(">4I", 0x803, RECORDS, SIDE, SIDE) + draws.randbytes(RECORDS * SIDE * SIDE)
    labels = struct.pack(">2I", 0x801, RECORDS) + bytes(draws.choices(range(4), k=RECORDS))
    (folder / "images").write_bytes(images)
    (folder / "labels").write_bytes(labels)
    (folder / "job.toml").write_text(TEXT)
    return folder / "job.toml"
