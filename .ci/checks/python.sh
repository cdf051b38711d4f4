#!/usr/bin/env bash
# Lints all Python, and type-checks all that is not a test.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

venv=$cache/tools/python-lint
# The last two are there for their types.
pip_install "$venv" 'ruff==0.16.*' 'mypy==2.4.*' 'duckdb==1.*' 'pyspark==4.*'

project_files '*.py' | xargs -0 "$venv/bin/ruff" check --no-cache --line-length 120
project_files '*.py' | xargs -0 "$venv/bin/ruff" format --no-cache --line-length 120 --diff
project_files '*.py' ':(exclude,glob)**/tests/**' | xargs -0 "$venv/bin/mypy" --strict --cache-dir "$cache/mypy"
