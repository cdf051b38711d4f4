#!/usr/bin/env bash
# Makes each change that `keyward advise` proposes on a real server, and compares the memory that it frees with the
# promise. KEYWARD names a binary to use instead of the release build, and arguments are the seeds to run.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

need_shared "the savings that advise promises"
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
pip_install "$venv" zstandard

# The check takes each server as one program. Left to themselves, two loads of one dump differ by up to 1 MB in
# used_memory, which is a third of the smallest saving; scripts/settled-server says why.
programs=$(mktemp -d)
trap 'rm -rf "$programs"' EXIT
for server in redis-7.2 valkey-9.1; do
  printf '#!/usr/bin/env bash\nexec %q %q "$@"\n' "$PWD/scripts/settled-server" \
    "$cache/servers/$server/bin/${server%-*}-server" >"$programs/$server"
  chmod +x "$programs/$server"
done

keyward=$(release_binary)
(($# > 0)) || set -- 1 2
for seed; do
  say "Seed $seed"
  "$venv/bin/python" -B ../shared/checks/savings.py "$keyward" "$programs/redis-7.2" "$programs/valkey-9.1" "$seed"
done
