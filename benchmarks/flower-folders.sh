#!/usr/bin/env bash
# Flowers-102 as class folders, 51 + 51 classes in two processes, on two frozen backbones.
# Usage: flower-folders.sh OUT, with the folders at $CILKIT_DATA/flower-folders.
set -euo pipefail
out=$1

measure() {
  local name=$1
  shift
  SECONDS=0
  bash "$(dirname "$0")/../examples/own-photos.sh" "$out/$name" flower-folders 0-50 51-101 \
    --shrinkage oas "$@" |
    python -c 'import json, sys; s = json.load(sys.stdin)
print(*(f"{key} {s[key]:.1%}" for key in ("top1", "old_top1", "new_top1")), end=" ")'
  echo "$name, $SECONDS s"
}

measure resnet18 --backbone timm:resnet18.a1_in1k
measure default
