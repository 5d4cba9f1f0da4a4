#!/usr/bin/env bash
# Learn some class folders now and the rest later, in another process, keeping no photo.
# Usage: own-photos.sh OUT FOLDER FIRST LATER [slda-stream options, such as --backbone]
# FOLDER holds train/ and test/. FIRST and LATER are class positions, such as 0-50 and 51-101.
set -euo pipefail
out=$1 data=$2 first=$3 later=$4
shift 4

cilkit slda-stream --data "$data" --classes "$first" --out "$out/v1" "$@" |
  cilkit slda-stream --model - --data "$data" --classes "$later" --out "$out/v2" "$@" |
  cilkit eval --model - --data "$data" --json
