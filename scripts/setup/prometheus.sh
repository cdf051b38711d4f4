# shellcheck shell=bash
# The tests have a real Prometheus scrape `keyward serve`, and promtool judge its metrics and alert rules.

# Debian's where there is one, as that is what most users run.
source_of_prometheus=$(have apt-get && echo - || echo prometheus)
need prometheus "$source_of_prometheus" prometheus
need promtool "$source_of_prometheus" prometheus
