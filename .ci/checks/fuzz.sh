#!/usr/bin/env bash
# The fuzz targets are a workspace of their own, which nothing else compiles.
set -euo pipefail
cd "$(dirname "$0")/../../fuzz"

cargo fmt --check
cargo clippy --all-targets -- -D warnings
