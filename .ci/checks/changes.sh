#!/usr/bin/env bash
# Repairs the reference workload, audits it again, and takes it all back. Then kills changes at 200 moments.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

set_up
KEYWARD_TEST_KILLS=200 cargo test --test change kill_9

need_shared "the repair of the reference workload"
keyward=$(release_binary)
workload=../shared/workload

start_shop --enable-debug-command yes

run() { "$keyward" "$@" "unix://$dir/socket" --schema "$workload/keyward.toml"; }
faults() {
  run audit --format json --fail-on never -o "$dir/report.json"
  grep -cE '"rule": "(legacy-name|missing-ttl|ttl-too-long|unexpected-ttl|expiry-storm|unknown-key)"' "$dir/report.json" || true
}
# The digest leaves out the deadlines, which the list has.
state() {
  redis-cli -s "$dir/socket" debug digest
  run keys --format jsonl | grep -oE '"key":"[^"]*"|"expire_at_ms":[^,]*' | paste - - | sort | cksum
}

before=$(state)
(($(faults) > 0)) || die "the workload has no faults to repair"
run rename --apply --journal "$dir/rename"
run fix-ttl --apply --journal "$dir/fix-ttl"
run purge --rule unknown-key --apply --journal "$dir/purge"
[[ $(faults) == 0 ]] || die "findings remain: $(run audit)"
for journal in purge fix-ttl rename; do
  run undo --apply --journal "$dir/$journal"
done
[[ $(state) == "$before" ]] || die "undo did not bring back the keys as they were"
