#!/usr/bin/env bash
# The HTML report: its script is linted and type-checked, and the page is tested in headless Chromium.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh
need node nodejs nodejs
need npm nodejs npm
need chromium - chromium
need redis-server redis-server redis-server

tools=$cache/browser
install_once "$tools" npm install --prefix "$tools" --silent --no-audit --no-fund \
  playwright-core@1 typescript@6.0 eslint@10 @eslint/js@10 globals@17
export NODE_PATH=$tools/node_modules PATH=$tools/node_modules/.bin:$PATH

script=crates/view/src/html/script
eslint --config .ci/eslint.config.cjs --max-warnings 0 "$script" tests/browser .ci/eslint.config.cjs
tsc --noEmit --strict --allowJs --checkJs --target es2023 --lib es2023,dom "$script"/*
KEYWARD=$(release_binary) CHROMIUM=$(command -v chromium) node --test tests/browser/report.test.mjs
