#!/usr/bin/env bash
# Checks the code for macOS and for Linux on Arm: Rust is type-checked and C is compiled, but nothing is linked or run.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

need_zig
CARGO_COMMAND=cargo-zigbuild cross_cargo check --target aarch64-apple-darwin --target aarch64-unknown-linux-gnu
say "The code checks for macOS and Arm."
