#!/usr/bin/env bash
# Audits the reference workload, and compares the report with the faults that were planted in it.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

need_shared "the audit of the reference workload"
set_up
need python3 python python3
need redis-server redis-server redis-server
need redis-cli redis-server redis-tools
keyward=$(release_binary)
workload=../shared/workload

dir=$(mktemp -d)
redis-server --port 0 --unixsocket "$dir/socket" --dir "$dir" --save '' >"$dir/log" 2>&1 &
server=$!
trap 'kill "$server"; wait; rm -rf "$dir"' EXIT
until [[ -S $dir/socket ]]; do
  kill -0 "$server" || die "the server did not start: $(<"$dir/log")"
  sleep 0.05
done

# A new seed each time tries more keyspaces; SEED repeats one.
seed=${SEED:-$RANDOM}
say "SEED=$seed"
python3 "$workload/shop.py" 200000 --seed "$seed" --truth "$dir/truth.json" | redis-cli -s "$dir/socket" --pipe
redis-cli -s "$dir/socket" save

compare() { python3 scripts/compare_audit.py "$keyward" "$dir/truth.json" "$workload/keyward.toml" "$@"; }
compare "$dir/dump.rdb"
