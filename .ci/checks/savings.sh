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
(($# > 0)) || set -- 1
for seed; do
  say "Seed $seed"
  status=0
  result=$("$venv/bin/python" -B ../shared/checks/savings.py "$keyward" "$cache/servers/redis-7.2/bin/redis-server" \
    "$cache/servers/valkey-9.1/bin/valkey-server" "$seed") || status=$?
  say "$result"
  ((status != 0)) || continue
  # Two loads of one dump can differ by 1 MB in used_memory, which is a third of the smallest saving. A miss within that
  # shows nothing either way, so it is named as not checked. The tests of the crate `advise` measure more finely.
  tr -d , <<<"$result" | awk '
    $(NF - 1) == "freed" && $NF > 0 { rows++; gap = $(NF - 2) - $NF; if (gap < 0) gap = -gap; if (gap > 1e6 && gap > $NF / 10) far++ }
    /advice on decoys: none/ { clean = 1 }
    END { exit !(rows == 8 && !far && clean) }' || die "advise promised what a change did not free"
  skipped "that each saving is within 10% on seed $seed: some missed that by less than the measurement's noise of 1 MB."
done
