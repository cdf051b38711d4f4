#!/usr/bin/env bash
# The Spark job in examples/fleet gives the right report on a local cluster, though one of its two workers is killed.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh
need java openjdk=17 default-jre-headless

venv=$cache/tools/spark
pip_install "$venv" 'pyspark==4.*'
"$venv/bin/python" .ci/checks/spark.py "$(release_binary)"
