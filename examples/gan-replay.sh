#!/usr/bin/env bash
# Wu et al. without keeping an image, beside plain fine-tuning.
# Usage: gan-replay.sh OUT DATA OLD NEW [--preset, --seed, --device or --precision]
# OLD and NEW are class positions, such as 0-4 and 5-9. A second call replaces the first's models.
set -euo pipefail
out=$1 data=$2 old=$3 new=$4
shift 4

stage() {
  local name=$1
  shift
  echo "== cilkit $1" >&2
  cilkit "$@" --out "$out/$name" --force >/dev/null
}

stage base train-base --data "$data" --classes "$old" "$@"
stage gan train-gan --data "$data" --classes "$old" "$@"

# From here on, no real image of the old classes is read until the final scores.
stage replay sample --gan "$out/gan" --model "$out/base" "$@"
stage biased increment --model "$out/base" --replay "$out/replay" --method wu \
  --data "$data" --classes "$new" "$@"
stage wu calibrate-beta --model "$out/biased"
stage finetune increment --model "$out/base" --method finetune --data "$data" --classes "$new" "$@"

echo "Generated replay, no real image kept:"
cilkit eval --model "$out/wu" --data "$data"
echo "Fine-tuning:"
cilkit eval --model "$out/finetune" --data "$data"
