#!/usr/bin/env bash
# Repairs the reference workload, audits it again, and takes it all back. Then kills changes at 200 moments.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

set_up
KEYWARD_TEST_KILLS=200 cargo test --test change kill_9

need_shared "the repair of the reference workload"
need python3 python python3
need redis-server redis-server redis-server
need redis-cli redis-server redis-tools
keyward=$(release_binary)
workload=../shared/workload

dir=$(mktemp -d)
redis-server --port 0 --unixsocket "$dir/socket" --dir "$dir" --save '' --enable-debug-command yes >"$dir/log" 2>&1 &
server=$!
trap 'kill "$server"; wait; rm -rf "$dir"' EXIT
until [[ -S $dir/socket ]]; do
  kill -0 "$server" || die "the server did not start: $(<"$dir/log")"
  sleep 0.05
done

# A new seed each time tries more keyspaces; SEED repeats one.
seed=${SEED:-$RANDOM}
say "SEED=$seed"
python3 "$workload/shop.py" 200000 --seed "$seed" | redis-cli -s "$dir/socket" --pipe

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
