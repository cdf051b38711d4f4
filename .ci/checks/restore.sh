#!/usr/bin/env bash
# Restores every reference dump into an empty server of each release, compares the keys, and undoes it.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

need_shared "restoring the reference dumps"
need python3 python python3
if ! have micromamba; then
  skipped "restoring the reference dumps, which takes micromamba to install each release."
  exit
fi
servers=()
for release in redis-6.2 redis-7.2 redis-7.4 redis-8.6 redis-8.8 valkey-9.0 valkey-9.1; do
  install_server "$release"
  servers+=("$cache/servers/$release/bin/${release%-*}-server")
done
python3 -B .ci/checks/restore.py "$(release_binary)" ../shared/dumps "${servers[@]}"
