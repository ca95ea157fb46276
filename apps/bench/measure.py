"""Running the programs that the benchmark times."""

import json
import os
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
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(words, stdout=out, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        log.seek(0)
        if process.returncode != 0:
            sys.exit(f"error: {' '.join(words)} failed:\n{log.read()}")
        return out.read(), usage.ru_maxrss * 1024 / 1e6


def run(*command: object) -> Outcome:
    """Runs a command whose last line of output is JSON."""
    out, peak_mb = output_of(*command)
    result = json.loads(out.splitlines()[-1])
    if "error" in result:
        sys.exit(f"error: {' '.join(map(str, command))} failed: {result['error']}")
    return Outcome(result, peak_mb)
