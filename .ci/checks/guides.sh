#!/usr/bin/env bash
# Follows the tutorial and the Spring guide from start to end, and checks the output that they show.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

# The sizes that the guides show are those of this release.
server=redis-7.4
if ! have micromamba; then
  skipped "the guides, because installing $server takes micromamba."
  exit 0
fi
install_server "$server"
need python3 python python3
keyward=$(release_binary)

PATH=$(dirname "$keyward"):$cache/servers/$server/bin:$PATH
python3 .ci/checks/guides.py docs/tutorial.md docs/spring.md=examples/spring
