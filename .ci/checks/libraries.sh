#!/usr/bin/env bash
# Runs Celery, BullMQ, Sidekiq, Django and others under their generated ACL users, and audits the keys that they write.
# KEYWARD names a binary to use instead of the release build, and arguments name the owners to run.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh
source scripts/setup/servers.sh

need python3 python python3-venv
need node nodejs nodejs
need npm nodejs npm
tools=$cache/libraries

pip_install() {
  python3 -m venv "$tools/python" && "$tools/python/bin/pip" install --quiet --disable-pip-version-check "$@"
}
install_once "$tools/python" pip_install 'celery[redis]==5.7.*' 'celery-redbeat==2.4.*' 'django==5.2.*' \
  'django-redis==7.0.*' 'rq==3.1.*' 'mypy==2.4.*'
install_once "$tools/node" npm install --prefix "$tools/node" --silent --no-audit --no-fund \
  bullmq@6.9 ioredis@6 express@5 express-session@1.19 connect-redis@9 redis@6 \
  typescript@6.0 @types/node@20 @types/express@5 @types/express-session@1 eslint@10 @eslint/js@10 globals@17
export NODE_PATH=$tools/node/node_modules PYTHONDONTWRITEBYTECODE=1

owners=(bullmq celery celery-eu django express rq)
if have apt-get; then
  packages=(ruby-sidekiq php-cli php-redis php-laravel-framework)
  dpkg --status "${packages[@]}" >/dev/null 2>&1 || system_install "${packages[@]}"
  ruby -wc tests/libraries/sidekiq.rb
  php --syntax-check tests/libraries/laravel.php
  owners+=(laravel sidekiq)
else
  skipped "Sidekiq and Laravel, which come from Debian's packages."
fi
(($# == 0)) || owners=("$@")

"$tools/python/bin/mypy" --ignore-missing-imports --disallow-untyped-defs --cache-dir "$cache/mypy" tests/libraries
"$NODE_PATH/.bin/eslint" --config .ci/eslint.config.cjs --max-warnings 0 tests/libraries
# TypeScript finds a library's types only above the file that uses it.
cp tests/libraries/*.cjs "$tools/node"
(cd "$tools/node" && node_modules/.bin/tsc --noEmit --strict --allowJs --checkJs --skipLibCheck --module node16 \
  --target es2023 --types node ./*.cjs)

keyward=$(release_binary)
# The programs run in their own folder, so both paths must be absolute.
"$tools/python/bin/python" tests/libraries/run.py "$(realpath "$keyward")" "$(command -v redis-server)" "${owners[@]}"
