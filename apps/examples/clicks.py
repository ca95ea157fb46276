"""A client for clicks.toml: it streams simulated impressions, in which ads come and go."""

import argparse
import json
import math
import random
import time
import urllib.error
import urllib.request
import uuid
from typing import Any

Impression = dict[str, str | int]


def appeal(name: str) -> float:
    return random.Random(name).gauss(0, 1)


def impression(number: int, rng: random.Random) -> Impression:
    user = f"user-{int(rng.paretovariate(0.3))}"
    ad = f"ad-{number // 2000 + rng.randrange(50)}"
    site = f"site-{rng.randrange(20)}"
    position = rng.randrange(1, 6)
    odds = 1.5 * appeal(ad) + appeal(user) + 0.5 * appeal(site) - 0.3 * position
    clicked = rng.random() < 1 / (1 + math.exp(-odds))
    return {"user": user, "ad": ad, "site": site, "position": position, "clicked": int(clicked)}


def call(url: str, instances: list[Impression] | None = None) -> dict[str, Any]:
    """Tries until it is answered. With its one key, no retry is learned twice."""
    body = json.dumps({"instances": instances}).encode() if instances else None
    request = urllib.request.Request(url, body, {"Idempotency-Key": str(uuid.uuid4())})
    for _ in range(30):
        try:
            with urllib.request.urlopen(request, timeout=30) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            if error.code not in (429, 503):
                raise SystemExit(error.read().decode()) from None
        except OSError:
            pass  # It may be restarting.
        time.sleep(1)
    raise SystemExit(f"{url} does not answer")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", default="http://127.0.0.1:8501")
    parser.add_argument("--impressions", type=int, default=100_000)
    args = parser.parse_args()
    model = f"{args.url}/v1/models/default"
    rng = random.Random(1)
    for first in range(0, args.impressions, 100):
        call(f"{model}:learn", [impression(first + i, rng) for i in range(100)])
        if first % 10_000 == 1000:
            stats = call(f"{model}/stats")
            print(f"trained on {stats['trained']:>7,}: {stats['quality']}")
    shown = impression(args.impressions, rng)
    print(shown, call(f"{model}:predict", [shown]))


if __name__ == "__main__":
    main()
