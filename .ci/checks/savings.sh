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
for seed; do
  say "Seed $seed"
  "$venv/bin/python" -B ../shared/checks/savings.py "$keyward" "$cache/servers/redis-7.2/bin/redis-server" \
    "$cache/servers/valkey-9.1/bin/valkey-server" "$seed"
done
