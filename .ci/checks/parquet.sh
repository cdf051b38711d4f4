#!/usr/bin/env bash
# DuckDB reads the Parquet of `keys`: each row equals its JSON line, the sums equal the audit's, and the docs' queries run.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

venv=$cache/tools/duckdb
pip_install "$venv" 'duckdb==1.*'
"$venv/bin/python" .ci/checks/parquet.py "$(release_binary)"
