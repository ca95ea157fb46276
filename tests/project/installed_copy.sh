#!/usr/bin/env bash
# Installs the build in $2 of the sources in $1. Outside the checkout, it then runs the default job,
# and builds and runs the installed examples and the README's programs.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
readme=$1/README.md
cmake --install "$2" --prefix "$scratch/prefix" --strip > /dev/null
cd "$scratch"
examples=prefix/share/actorflow/examples

build() {
  cmake -S "$1" -B "$2" -G Ninja -DCMAKE_PREFIX_PATH="$scratch/prefix" \
    -DCMAKE_CXX_FLAGS="-Wall -Wextra -Werror" > /dev/null
  cmake --build "$2"
}
# The README's block number $2 in the language $1.
block() {
  awk -v opening="\`\`\`$1" -v wanted="$2" \
    '/^```/ { inside = ($0 == opening && ++seen == wanted); next } inside' "$readme"
}
megabytes() { du --dereference --total --apparent-size --block-size=1MB "$@" | tail -1 | cut -f1; }

library=$(find prefix -name libactorflow.so)
mapfile -t needed < <(ldd "$library" | grep -o '/[^ ]*')
own=$(megabytes "$library")
all=$(megabytes "$library" "${needed[@]}")
echo "The stripped library takes $own MB, and $all MB with all that it needs."
((own < 25 && all < 100))

prefix/bin/actorflow train "$examples/fashion_mlp.toml" --steps 5 --json | grep -F '"step":5'

for example in embedding caf_backend; do
  build "$examples/$example" "$example"
  "$example/$example"
done

block cmake 1 > CMakeLists.txt
block cpp 1 > main.cpp
build . xor
xor/xor | tee /dev/stderr | grep -F 'step 500: int64 [4] {0, 1, 1, 0}'
xor/xor | grep -F 'step 1000'
prefix/bin/actorflow checkpoint verify runs/xor

{
  echo 'rooms,town,price'
  for i in {1..200}; do echo "$((i % 5 + 1)),town$((i % 3)),$((i % 5 * 100000 + i * 37))"; done
} > train.csv
prefix/bin/actorflow train --data train.csv --label price --dir runs/price --epochs 1
block cpp 2 > main.cpp
build . xor
xor/xor
prefix/bin/actorflow checkpoint verify runs/price
test -d runs/price/examples
