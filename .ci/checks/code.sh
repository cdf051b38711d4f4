#!/usr/bin/env bash
# The keys that `lint` finds in ten public applications, against their answer keys. It needs a clone of each in
# ../.mirror, as OWNER+NAME or OWNER+NAME/repo.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh
need_shared "the keys of real applications"
need python3 python python3
need jq jq jq

for repository in $(jq --raw-output '.repo | sub("/"; "+")' ../shared/code/*.json); do
  [[ -d ../.mirror/$repository ]] && continue
  skipped "the keys of real applications, because ../.mirror has no clone of $repository."
  exit 0
done
scores=$(python3 -B ../shared/checks/key_uses.py "$(release_binary)" ../shared/code ../.mirror)
say "$scores"
tail -n 1 <<<"$scores" | jq --exit-status '.recall >= 0.92 and .precision >= 0.95 and .types >= 0.95 and .ttls >= 0.9' >/dev/null ||
  die "a score is below its target"
