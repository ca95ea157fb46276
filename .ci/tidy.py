"""Runs clang-tidy on every C++ source of a build, skipping those that passed before.

A pass is remembered by a hash of the tool, its settings, the compiler flags and the content of
every file that the source includes, so it holds for any checkout on this machine.
"""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "actorflow" / "tidy"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def included_files(build: Path) -> dict[Path, list[Path]]:
    """For each compiled source, all that the compiler read, as Ninja recorded it."""
    files = {}
    for record in output_of("ninja", "-C", build, "-t", "deps").strip().split("\n\n"):
        paths = [Path(os.path.normpath(build / line.strip())) for line in record.splitlines()[1:]]
        if paths:
            files[paths[0]] = paths
    return files


@functools.cache
def content_hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def fingerprint(tool: str, command: str, files: list[Path]) -> str:
    settings = [folder / ".clang-tidy" for folder in files[0].parents]
    hashes = sorted(content_hash(path) for path in files + settings if path.exists())
    flags = command.replace(str(ROOT), "").replace(" -Werror", "")
    text = "\n".join([tool, flags, *hashes])
    return hashlib.sha256(text.encode()).hexdigest()


def check(build: Path, source: Path, stamp: Path) -> bool:
    done = subprocess.run(
        ["clang-tidy", "--quiet", "-p", build, source], capture_output=True, text=True, check=False
    )
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a Ninja build folder that is up to date")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    build = args.build.resolve()
    tool = output_of("clang-tidy", "--version").strip().splitlines()[0]
    files = included_files(build)

    stamps = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"]).resolve()
        if not source.is_relative_to(build):
            stamps[source] = CACHE / fingerprint(tool, entry["command"], files[source])
    pending = [source for source, stamp in stamps.items() if not stamp.exists()]
    print(f"clang-tidy: checking {len(pending)} of {len(stamps)} sources", flush=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(args.jobs) as pool:
        passes = list(pool.map(lambda source: check(build, source, stamps[source]), pending))
    return 0 if stamps and all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
