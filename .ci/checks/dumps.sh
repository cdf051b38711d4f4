#!/usr/bin/env bash
# Compares the keys read from dumps with what the servers that wrote them said.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

need_shared "the reference dumps"
need python3 python python3
keyward=$(release_binary)
python3 -B ../shared/checks/dumps.py "$keyward" ../shared/dumps/generated ../shared/dumps/public
