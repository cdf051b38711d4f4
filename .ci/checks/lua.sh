#!/usr/bin/env bash
# Lints the scripts that run on the server, in its Lua 5.1.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

need luacheck - lua-check
project_files '*.lua' | xargs -0 luacheck --std lua51 --read-globals redis KEYS ARGV --
