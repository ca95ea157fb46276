"""Running the programs that the benchmark times."""

import json
import subprocess
import sys
import tempfile
from typing import Any, NamedTuple


class Outcome(NamedTuple):
    result: dict[str, Any]
    peak_mb: float


def output_of(*command: object) -> tuple[str, float]:
    """Its stdout, and its peak memory in MB. Exits if it fails."""
    words = [str(word) for word in command]
    # A child's peak starts at its parent's size, so the parent must be smaller than Python.
    with tempfile.NamedTemporaryFile("r") as peak:
        timed = ["time", "--format=%M", f"--output={peak.name}", *words]
        done = subprocess.run(timed, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"error: {' '.join(words)} failed:\n{done.stderr}")
        return done.stdout, int(peak.read()) * 1024 / 1e6


def run(*command: object) -> Outcome:
    """Runs a command whose last line of output is JSON."""
    out, peak_mb = output_of(*command)
    result = json.loads(out.splitlines()[-1])
    if "error" in result:
        sys.exit(f"error: {' '.join(map(str, command))} failed: {result['error']}")
    return Outcome(result, peak_mb)
