# shellcheck shell=bash
# The tests have a real Prometheus scrape `keyward serve`, and promtool judge its metrics and alert rules.

need prometheus prometheus prometheus
need promtool prometheus prometheus
