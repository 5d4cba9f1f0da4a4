#!/usr/bin/env bash
# Wu et al. with real exemplars, as one pipe: each stage prints its result's path for the next.
# Usage: exemplars.sh OUT DATA OLD NEW MEMORY [training options, such as --preset]
set -euo pipefail
out=$1 data=$2 old=$3 new=$4 memory=$5
shift 5

cilkit train-base --data "$data" --classes "$old" --memory "$memory" --out "$out/base" "$@" |
  cilkit increment --model - --data "$data" --classes "$new" --method wu --out "$out/biased" "$@" |
  cilkit calibrate-beta --model - --out "$out/final" |
  cilkit eval --model - --data "$data" --json
