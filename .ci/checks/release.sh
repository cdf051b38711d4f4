#!/usr/bin/env bash
# Lints the release workflow, with its use of the action, and the npm launcher.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

need shellcheck shellcheck shellcheck # actionlint runs it on the workflow's scripts.
need actionlint actionlint actionlint
need node nodejs nodejs
need npm nodejs npm
actionlint .github/workflows/*.yml

tools=$cache/tools/launcher-lint
install_once "$tools" npm install --prefix "$tools" --silent --no-audit --no-fund \
  typescript@6.0 @types/node@20 eslint@10 @eslint/js@10 globals@17
export NODE_PATH=$tools/node_modules PATH=$tools/node_modules/.bin:$PATH
eslint --config .ci/eslint.config.cjs --max-warnings 0 packaging/launcher.cjs
tsc --noEmit --strict --allowJs --checkJs --module node16 --typeRoots "$NODE_PATH/@types" --types node packaging/launcher.cjs
say "The workflow and the launcher are clean."
