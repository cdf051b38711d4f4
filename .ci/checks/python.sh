#!/usr/bin/env bash
# Lints all Python, and type-checks all that is not a test.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

venv=$cache/tools/python-lint
make_venv() { python3 -m venv "$venv" && "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"; }
need python3 python python3-venv
install_once "$venv" make_venv 'ruff==0.16.*' 'mypy==2.4.*'

project_files '*.py' | xargs -0 "$venv/bin/ruff" check --no-cache --line-length 120
project_files '*.py' | xargs -0 "$venv/bin/ruff" format --no-cache --line-length 120 --diff
project_files '*.py' ':(exclude,glob)**/tests/**' | xargs -0 "$venv/bin/mypy" --strict --cache-dir "$cache/mypy"
