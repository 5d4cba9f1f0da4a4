#!/usr/bin/env bash
# Wu et al.'s Tables 1 to 9 for CIFAR-100 and Flowers-102, with the paper's own recipes.
# Needs a GPU. Usage: paper.sh OUT [cilkit run options]. A second call carries on.
set -euo pipefail
out=$1
shift

for name in cifar100-{2,5,10,20,all-data,selection,lambda,beta} flowers102; do
  # One folder of artifacts for all, so that they share the base models.
  mkdir -p "$out/artifacts" "$out/$name"
  ln -sfn ../artifacts "$out/$name/artifacts"
  cilkit run "$(dirname "$0")/../examples/$name.yaml" --preset paper --out "$out/$name" "$@"
  cilkit report "$out/$name" --out "$out/$name.md" --force
done
