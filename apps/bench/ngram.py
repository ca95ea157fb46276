"""The test loss of a smoothed n-gram model on a text job's data, for a network to beat.

The model is interpolated Kneser-Ney over bytes. It trains on every record that is not for the
test, and predicts with the whole context, even across the start of a record.
"""

import argparse
import json
import math
import tomllib
from collections import Counter
from pathlib import Path

DISCOUNT = 0.75


def read_text(path: Path) -> bytes:
    """As `actorflow train` does."""
    if not path.is_dir():
        return path.read_bytes()
    files = (file for file in sorted(path.iterdir()) if file.is_file() and not file.is_symlink())
    return b"".join(text for text in map(Path.read_bytes, files) if b"\0" not in text)


class KneserNey:
    def __init__(self, grams: Counter[bytes], order: int) -> None:
        # Below the highest order, a gram counts once for each byte that it has followed.
        self.counts = Counter(grams)
        for _ in range(order - 1):
            grams = Counter(gram[1:] for gram in grams)
            self.counts.update(grams)
        self.totals: Counter[bytes] = Counter()
        self.followers: Counter[bytes] = Counter()
        for gram, count in self.counts.items():
            self.totals[gram[:-1]] += count
            self.followers[gram[:-1]] += 1

    def probability(self, gram: bytes) -> float:
        """Of the last byte, after the others."""
        if not gram:
            return 1 / 256
        lower = self.probability(gram[1:])
        context = gram[:-1]
        if context not in self.totals:
            return lower
        own = max(self.counts[gram] - DISCOUNT, 0)
        return (own + DISCOUNT * self.followers[context] * lower) / self.totals[context]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path)
    parser.add_argument("--order", type=int, default=4)
    args = parser.parse_args()
    spec = tomllib.loads(args.job.read_text())["data"]["text"]
    text = read_text(args.job.parent / spec["path"])
    length, test_every = spec.get("length", 64), spec["test_every"]

    training: Counter[bytes] = Counter()
    test: Counter[bytes] = Counter()
    for label in range(args.order - 1, (len(text) - 1) // length * length + 1):
        is_test = ((label - 1) // length + 1) % test_every == 0
        (test if is_test else training)[text[label + 1 - args.order : label + 1]] += 1
    model = KneserNey(training, args.order)
    loss = -sum(count * math.log(model.probability(gram)) for gram, count in test.items())
    print(json.dumps({"order": args.order, "loss": loss / test.total(), "bytes": test.total()}))


if __name__ == "__main__":
    main()
