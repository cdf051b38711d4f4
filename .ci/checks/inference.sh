#!/usr/bin/env bash
# Inference on the keyspaces of real libraries, scored against their true families.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh
need_shared "inference on real libraries' keys"
keyward=$(release_binary)

# score CONDITION [INFER OPTIONS]
score() {
  local scores
  scores=$(python3 -B ../shared/checks/inference.py "$keyward" ../shared/dumps/apps/mixed.rdb "${@:2}")
  say "$scores"
  jq --exit-status "$1 and .families <= 1.5 * .true_families" <<<"$scores" >/dev/null
}

need jq jq jq
score '.f1 >= 0.95 and .recovered >= 0.75' --no-presets
score '.f1 >= 0.98 and .recovered >= 0.9'
