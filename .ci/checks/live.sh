#!/usr/bin/env bash
# Audits the reference workload on every installed server, a Cluster and through a Sentinel, against its truth.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

need_shared "the audit of running servers"
set_up
need python3 python python3
keyward=$(release_binary)
workload=../shared/workload

dir=$(mktemp -d)
pids=()
stop() {
  ((${#pids[@]} == 0)) || kill -9 "${pids[@]}" || true
  wait 2>/dev/null
  pids=()
}
trap 'stop; rm -rf "$dir"' EXIT

# A new seed each time tries more keyspaces; SEED repeats one.
seed=${SEED:-$RANDOM}
say "SEED=$seed"
python3 "$workload/shop.py" 100000 --seed "$seed" --truth "$dir/truth.json" >"$dir/commands"

compare() {
  say "$name: $*"
  python3 scripts/compare_audit.py "$keyward" "$dir/truth.json" "$workload/keyward.toml" "$@"
}

wait_until() {
  local deadline=$((SECONDS + 120))
  until "$@" 2>/dev/null; do
    ((SECONDS < deadline)) || die "gave up waiting for: $*"
    sleep 0.05
  done
}

# says PORT TEXT COMMAND...: whether the reply holds TEXT.
says() { [[ $("$cli" -p "$1" "${@:3}") == *"$2"* ]]; }

# start CONFIG [ARGUMENT...]: sets port. It lies below the ports that the tests and the system hand out.
start() {
  local home
  home=$(mktemp -d "$dir/XXXXXX")
  port=$((${port:-$((5000 + RANDOM % 3000))} + 1))
  printf 'port %s\nbind 127.0.0.1\ndir %s\n%b\n' "$port" "$home" "$1" >"$home/conf"
  "$server" "$home/conf" "${@:2}" >"$home/log" 2>&1 &
  pids+=($!)
  wait_until says "$port" "process_id:$!" info server
}

check_server() {
  local plain='save ""\nrepl-diskless-sync-delay 0' primary node nodes=()
  start "$plain"
  primary=$port
  "$cli" -p "$primary" --pipe <"$dir/commands" >/dev/null
  compare "redis://127.0.0.1:$primary"
  compare "redis://127.0.0.1:$primary" --snapshot

  start "sentinel monitor shop 127.0.0.1 $primary 1" --sentinel
  compare "redis+sentinel://127.0.0.1:$port/shop"

  for _ in 1 2 3; do
    start "$plain\ncluster-enabled yes"
    nodes+=("$port")
  done
  "$cli" --cluster create "${nodes[@]/#/127.0.0.1:}" --cluster-yes >/dev/null
  for node in "${nodes[@]}"; do
    wait_until says "$node" cluster_state:ok cluster info
    # Each node keeps its own keys and answers MOVED to the rest, which the client takes for failure.
    "$cli" -p "$node" --pipe <"$dir/commands" >/dev/null 2>&1 || true
  done
  compare "redis://127.0.0.1:$port"
  stop
}

servers=()
for product in redis valkey; do
  for server in "$cache"/servers/"$product"-*/bin/"$product"-server; do
    [[ ! -x $server ]] || servers+=("$server")
  done
done
if ((${#servers[@]} == 0)); then
  skipped "every release but the redis-server on PATH, because scripts/test --matrix has installed none."
  need redis-server redis-server redis-server
  servers=("$(command -v redis-server)")
fi
for server in "${servers[@]}"; do
  cli=${server%-server}-cli
  name=$("$server" --version | cut -d ' ' -f 1,3)
  check_server
done
