#!/usr/bin/env bash
# Runs each fuzzer for $1 seconds, or only those named after that. Their corpora stay in
# build/fuzz/corpus, and an input that breaks one is left in build/fuzz.
set -euo pipefail
cd "$(dirname "$0")/../.."
seconds=$1
shift
(($# > 0)) || set -- csv lines json_lines tfrecord npy tensorflow_variables native_graph \
  tensorflow_graph
data=tests/data/tensorflow
corpus=build/fuzz/corpus
actorflow=build/release/bin/actorflow

mkdir -p $corpus/{npy,tensorflow_variables,native_graph,tensorflow_graph}
$actorflow run $data/constants.pb --out $corpus/npy \
  --fetch texts --fetch flags --fetch float32/repeated --fetch complex64/listed
cp $data/*/*.index $data/version_2/variables/*.index $corpus/tensorflow_variables
for graph in $data/*.pb $data/*/*.meta $data/*/saved_model.pb; do
  cp "$graph" "$corpus/tensorflow_graph/${graph//\//-}"
  $actorflow run "$graph" --save-graph "$corpus/native_graph/${graph//\//-}"
done

mkdir -p $corpus/{csv,lines}
printf 'Title\nid;name;x\n1;"a""\nb";1,5\r\n2;K\xf6ln;?\n3;c;1.234,5\n' >$corpus/csv/european
printf '0,1,2\n1.5, 007,$3\n4,5,6\n7,8,1e9\nTotal,1,2\n' >$corpus/csv/numbers
iconv -f latin1 -t utf-16 $corpus/csv/european >$corpus/csv/wide
cp $corpus/csv/{european,wide} $corpus/lines

mkdir -p $corpus/{json_lines,tfrecord}
printf '%s\n' '{"n": -300, "x": [1.5, NaN], "s": ["a\u00e9", "b"], "o": {"t": true, "l": [{}]}}' \
  '{"n": [1, 2], "x": null}' >$corpus/json_lines/rows
$actorflow data reshard $corpus/json_lines/rows --shards 1 --out $corpus/tfrecord/plain
$actorflow data reshard $corpus/json_lines/rows --shards 1 --out $corpus/tfrecord/gzip --gzip
$actorflow data reshard $corpus/json_lines/rows --shards 2 --out $corpus/tfrecord/one
tail -c +13 $corpus/tfrecord/one-00000-* | head -c -4 >$corpus/tfrecord/example

for name in "$@"; do
  "build/fuzz/bin/fuzz-$name" "$corpus/$name" -max_total_time="$seconds" -timeout=10 \
    -artifact_prefix="build/fuzz/$name-" -verbosity=0 -print_final_stats=1
done
