#!/usr/bin/env bash
# Runs the small inputs that each show one kind of fault, such as a lost key, a wrong total or a leaked password.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

need_shared "the fault cases"
need python3 python python3
# The cases are written for these two releases.
for server in redis-7.4 valkey-9.1; do
  if have micromamba; then
    install_server "$server"
  elif [[ ! -x $cache/servers/$server/bin/${server%-*}-server ]]; then
    skipped "the fault cases, because installing $server takes micromamba."
    exit
  fi
done
keyward=$(release_binary)
python3 -B ../shared/checks/faults.py "$keyward" "$cache/servers/redis-7.4/bin/redis-server" \
  "$cache/servers/valkey-9.1/bin/valkey-server"
