#!/usr/bin/env bash
# Writes the records that the default model is trained on, and fetches their public material if MATERIAL lacks it.
#
#   scripts/default_records.sh OUT MATERIAL GROCERY [STEP...]
#
# GROCERY holds catalogue.csv and train.csv of the Grocery Store Dataset.
# The steps are fetch, composed, pictures, photos, pages, written, third, supplied, pictured and merge.
# It needs git, npm, pip, apt-get and Chromium.
set -euo pipefail
out=$1 material=$2 grocery=$(realpath "$3")
python=${PYTHON:-python}
mkdir -p "$out" "$material"

data() { "$python" -m iris_ray data "$@"; }

npm_package() {
  [ -d "$material/$2" ] && return
  mkdir -p "$material/$2"
  tar xzf "$material/$(npm pack --silent --pack-destination "$material" "$1")" -C "$material/$2" --strip-components=1
}

# The last two labels of a host, or three under such as co.uk.
site() { sed -E 's/.*\.([^.]+\.(co|com|org|gov|ac|state)\.[a-z]{2})$/\1/; t; s/.*\.([^.]+\.[^.]+)$/\1/'; }

fetch() {
  npm_package lucide-static@1.94.0 icons/lucide-static
  npm_package @tabler/icons@3.57.0 icons/tabler-icons
  npm_package @mdi/svg@7.4.47 icons/mdi-svg
  npm_package @fortawesome/fontawesome-free@7.3.1 icons-val/fortawesome-fontawesome-free
  if [ ! -d "$material/deb" ]; then
    mkdir "$material/deb"
    (cd "$material/deb" && apt-get download fonts-noto-color-emoji unicode-cldr-core && for deb in *.deb; do dpkg -x "$deb" .; done)
  fi
  if [ ! -d "$material/formasaurus" ]; then
    "$python" -m pip install --quiet --no-deps --target "$material/formasaurus" formasaurus==0.10.0
  fi
  [ -e "$material/bananalyzer" ] || git clone --depth 1 https://github.com/reworkd/bananalyzer "$material/bananalyzer"

  # A folder for each site, so that all of its hosts fall on one side of the split.
  rm -rf "$material/sites"
  {
    find "$material/bananalyzer/" -name '*.mhtml' | sort | while read -r page; do
      echo "$(sed -nE '/^Snapshot-Content-Location/{s|.*://([^/:]+).*|\1|p;q}' "$page" | site) $page"
    done
    "$python" - "$material/formasaurus/formasaurus/data" <<'PYTHON' | while read -r host page; do echo "$(site <<<"$host") $page"; done
import json, pathlib, sys, urllib.parse

folder = pathlib.Path(sys.argv[1])
for page, about in json.loads((folder / "index.json").read_text()).items():
    host = urllib.parse.urlsplit(about["url"]).hostname
    if host.endswith((".com", ".org", ".net", ".edu", ".uk", ".io")) and (folder / page).stat().st_size < 40_000:
        print(host, folder / page)
PYTHON
  } | while read -r name page; do
    mkdir -p "$material/sites/$name"
    ln -sf "$(realpath "$page")" "$material/sites/$name/$(cksum <"$page" | cut -d' ' -f1).${page##*.}"
  done
}

composed() {
  data composed 16000 --options 10 --icons "$material/icons" --out "$out/composed-short.jsonl"
  data composed 20000 --options 64 --icons "$material/icons" --seed 1 --out "$out/composed.jsonl"
  data composed 400 --options 10 --icons "$material/icons-val" --split val --out "$out/composed-short-val.jsonl"
  data composed 700 --options 64 --icons "$material/icons-val" --split val --seed 1 --out "$out/composed-val.jsonl"
}

pictures() {
  "$python" "$(dirname "$0")/picture_table.py" "$material/deb/usr/share/fonts/truetype/noto/NotoColorEmoji.ttf" \
    "$material/deb/usr/share/unicode/cldr/common/annotations/en.xml" "$material/icons" "$grocery" "$material/pictures"
  local table=$material/pictures/pictures.jsonl
  data pictures "$table" --split train --out "$out/pictures.jsonl"
  data pictures "$table" --split val --out "$out/pictures-val.jsonl"
  data pictures-blind "$table" --split train --options 10 --out "$out/blind.jsonl"
}

# Each photo is offered pictures with names, pictures, and names: those of the whole catalogue, and of a few products.
# Yes-or-no questions about a picture go through the same gate, so they train with these.
photos() {
  for show in both picture name; do
    for options in 81 5; do
      data table "$grocery/train.csv" --catalogue "$grocery/catalogue.csv" --show $show --options $options --nulls 0.2 \
        --out "$out/.$show-$options.jsonl" --val-out "$out/.$show-$options-val.jsonl"
    done
  done
  for file in "" -val; do
    {
      for part in {both,picture,name}-{81,5}; do
        sed -E 's|^\{"id": ?"|{"kind":"photo","id":"photo/'$part'/|' "$out/.$part$file.jsonl" && rm "$out/.$part$file.jsonl"
      done
      grep '"type":"noul"' "$out/pictures$file.jsonl"
    } | mix "photos$file"
  done
}

# The seed also splits the validation sites in two, so it is that of the written tasks.
pages() {
  local common=("$material/sites" --cache "$material/controls" --max-bad-share 0.1)
  data pages "${common[@]}" --split train --tasks 35 --options 10 --out "$out/pages-short.jsonl"
  data pages "${common[@]}" --split train --tasks 70 --options 64 --seed 1 --out "$out/pages.jsonl"
  data pages "${common[@]}" --split val --tasks 12 --options 10 --out "$out/pages-short-val.jsonl"
  data pages "${common[@]}" --split val --tasks 30 --options 200 --seed 2 --out "$out/pages-tune.jsonl" \
    --val-out "$out/pages-val.jsonl" --val-share 0.3
}

written_tasks() { data written "$(dirname "$0")/tasks/$1" --pages "$material/sites" --cache "$material/controls" "${@:2}"; }

# The reranker has tasks that the sentence encoder has not seen, so it meets that as users will.
written() {
  written_tasks first --split train --options 12 --out "$out/written-short.jsonl"
  written_tasks first --split train --options 240 --seed 1 --out "$out/.first.jsonl"
  written_tasks second --split train --options 240 --seed 1 --out "$out/.second.jsonl"
  cat "$out"/.{first,second}.jsonl >"$out/written.jsonl" && rm "$out"/.{first,second}.jsonl
}

third() {
  written_tasks third --split train --options 240 --out "$out/third.jsonl"
  written_tasks second --split train --options 8 --out "$out/second-short.jsonl"
  written_tasks third --split train --options 8 --out "$out/third-short.jsonl"
  written_tasks . --split val --options 240 --seed 2 --out "$out/written-tune.jsonl" \
    --val-out "$out/written-val.jsonl" --val-share 0.3
}

supplied() {
  local supply=(--supply "$(dirname "$0")/supplied_controls.yaml" --options 240)
  written_tasks . "${supply[@]}" --split train --out "$out/supplied.jsonl"
  written_tasks . "${supply[@]}" --split val --seed 2 --out "$out/supplied-tune.jsonl" \
    --val-out "$out/supplied-val.jsonl" --val-share 0.3
}

# Half of the training sites' tasks are kept for the head.
pictured() {
  local common=(--pictures "$material/page-pictures" --options 240)
  written_tasks pictured "${common[@]}" --split train --out "$out/pictured.jsonl" \
    --val-out "$out/.seen.jsonl" --val-share 0.5
  written_tasks . "${common[@]}" --split val --seed 2 --out "$out/.sites.jsonl" \
    --val-out "$out/pictured-val.jsonl" --val-share 0.3
  cat "$out"/.{seen,sites}.jsonl | mix pictured-tune && rm "$out"/.{seen,sites}.jsonl
}

# Shuffles its input, always in the same way, into a file that appears whole. A second argument keeps so many rows.
mix() {
  "$python" -c 'import random, sys
lines = sys.stdin.buffer.readlines()
random.Random(0).shuffle(lines)
sys.stdout.buffer.writelines(lines[: int(sys.argv[1])])' "${2:-1000000}" >"$out/.$1" && mv "$out/.$1" "$out/$1.jsonl"
}

merge() {
  { cat "$out"/{composed,pages}-short.jsonl; awk 'NR % 3 == 0' "$out/blind.jsonl"; } | mix words-short
  { cat "$out"/{composed,pages}.jsonl; awk 'NR % 3' "$out/blind.jsonl"; } | mix words 3000
  cat "$out"/{composed,pages}-short-val.jsonl | mix words-short-val
  cat "$out"/{composed-val,pages-tune}.jsonl | mix words-tune
}

steps=("${@:4}")
for step in ${steps[@]:-fetch composed pictures photos pages written third supplied pictured merge}; do "$step"; done
