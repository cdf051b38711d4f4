#!/usr/bin/env bash
# Audits the reference workload, and compares the report with the faults that were planted in it.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

need_shared "the audit of the reference workload"
set_up
keyward=$(release_binary)
workload=../shared/workload

start_shop --rdbcompression yes
redis-cli -s "$dir/socket" save

compare() { python3 scripts/compare_audit.py "$keyward" "$dir/truth.json" "$workload/keyward.toml" "$@"; }
compare "$dir/dump.rdb"
