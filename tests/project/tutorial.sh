#!/usr/bin/env bash
# Runs the commands of the page $1 in an empty folder, with the actorflow of the folder $2.
set -euo pipefail
scratch=$(mktemp -d)
trap 'kill $(jobs -p) 2> /dev/null || true; wait; rm -rf "$scratch"' EXIT
trap 'exit 1' TERM

awk '/^```/ { inside = ($0 == "```sh"); next } inside' "$1" > "$scratch/commands"
export PATH=$2:$PATH no_proxy=127.0.0.1
PORT=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
cd "$scratch"
source ./commands
test -d runs/cluster/examples
