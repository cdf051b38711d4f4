#!/usr/bin/env bash
# Lints and type-checks the scripts that run on the server, in its Lua 5.1.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

need luacheck - lua-check
project_files '*.lua' | xargs -0 luacheck --std lua51 --read-globals redis struct KEYS --globals ARGV --

if ! have lua-language-server && ! have micromamba; then
  skipped "the types of the Lua scripts, which takes lua-language-server or micromamba."
  exit
fi
need lua-language-server lua-language-server -
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
echo '{"runtime.version": "Lua 5.1", "diagnostics.globals": ["redis", "struct", "KEYS", "ARGV"]}' >"$scratch/settings.json"
for folder in crates/change/src/server crates/codegen/templates; do
  lua-language-server --check "$folder" --checklevel Warning --configpath "$scratch/settings.json" \
    --logpath "$scratch" --metapath "$scratch"
done
