#!/usr/bin/env bash
# Makes each change that `keyward advise` proposes on a real server, and compares the memory that it frees with the
# promise. KEYWARD names a binary to use instead of the release build, and arguments are the seeds to run.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

need_shared "the savings that advise promises"
need python3 python python3-venv
# The check is written for these two releases.
for server in redis-7.2 valkey-9.1; do
  if have micromamba; then
    install_server "$server"
  elif [[ ! -x $cache/servers/$server/bin/${server%-*}-server ]]; then
    skipped "the savings that advise promises, because installing $server takes micromamba."
    exit
  fi
done
venv=$cache/tools/savings
make_venv() { python3 -m venv "$venv" && "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"; }
install_once "$venv" make_venv zstandard

keyward=$(release_binary)
# A new seed each time tries more keyspaces.
(($# > 0)) || set -- 1 "$RANDOM"
# While a server loads, the check connects again and again, and leaves those connections to Python's collector. Their
# buffers would count as up to 600 KB of the keys' memory, so the collector runs between the attempts.
run_check='
import gc, runpy, sys, time
sleep = time.sleep
time.sleep = lambda seconds: (gc.collect(), sleep(seconds))
sys.path.insert(0, "../shared/checks")
runpy.run_path("../shared/checks/savings.py", run_name="__main__")'
for seed; do
  say "Seed $seed"
  "$venv/bin/python" -B -c "$run_check" "$keyward" "$cache/servers/redis-7.2/bin/redis-server" \
    "$cache/servers/valkey-9.1/bin/valkey-server" "$seed"
done
