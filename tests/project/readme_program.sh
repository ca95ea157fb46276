#!/usr/bin/env bash
# Installs the build in $2, then builds and runs the C++ program of $1/README.md against it.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

block() { awk -v opening="\`\`\`$2" '/^```/ { inside = ($0 == opening); next } inside' "$1"; }

cmake --install "$2" --prefix "$scratch/prefix" > /dev/null
block "$1/README.md" cpp > "$scratch/main.cpp"
block "$1/README.md" cmake > "$scratch/CMakeLists.txt"
cd "$scratch"
cmake -S . -B build -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix" \
  -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror" > /dev/null
cmake --build build
build/xor | tee /dev/stderr | grep -F 'step 500: int64 [4] {0, 1, 1, 0}'
build/xor | grep -F 'step 1000'
prefix/bin/actorflow checkpoint verify runs/xor
