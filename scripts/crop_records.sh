#!/usr/bin/env bash
# Writes train.jsonl, val.jsonl and test.jsonl: tasks on saved pages, whose options are the controls' crops and no words.
#
#   scripts/crop_records.sh OUT MATERIAL
#
# MATERIAL is that of default_records.sh, whose step `fetch` brings the pages.
set -euo pipefail
out=$1 material=$2
scripts=$(dirname "$0")
[ -d "$material/sites" ] || "$scripts/default_records.sh" "$out" "$material" . fetch
mkdir -p "$out"

data() { "${PYTHON:-python}" -m iris_ray data "$@" --options 16 --crops "$material/crops" --max-bad-share 0.1; }
generated() { data pages "$material/sites" "$@"; }
written() { data written "$scripts/tasks" --pages "$material/sites" "$@"; }

generated --split train --tasks 200 --out "$out/.generated-train.jsonl"
written --split train --out "$out/.written-train.jsonl"
# With the seed that held these sites out, all of them would fall on one side again.
held_out=(--split val --seed 2 --val-share 0.3)
generated "${held_out[@]}" --tasks 12 --out "$out/.generated-test.jsonl" --val-out "$out/.generated-val.jsonl"
written "${held_out[@]}" --out "$out/.written-test.jsonl" --val-out "$out/.written-val.jsonl"
for split in train val test; do
  cat "$out"/.{generated,written}-$split.jsonl >"$out/$split.jsonl" && rm "$out"/.{generated,written}-$split.jsonl
done
