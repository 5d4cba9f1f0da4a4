#!/usr/bin/env bash
# Learn two classes, delete their photos, add a third, and ask about all three.
# Usage: learn.sh OUT BACKBONE. A second call replaces the first's models.
set -euo pipefail
out=$1 backbone=$2

show() {
  echo "== $*" >&2
  "$@"
}

python "$(dirname "$0")/sample_photos.py" "$out/photos"
show cilkit learn --data "$out/photos/first" --backbone "$backbone" --out "$out/v1" --force
show rm -r "$out/photos/first"
show cilkit learn --model "$out/v1" --data "$out/photos/later" --out "$out/v2" --force
show cilkit predict --model "$out/v2" "$out/photos/whole"
