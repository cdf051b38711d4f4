#!/usr/bin/env bash
# Crates depend on each other in one direction only, and on nothing that they don't use.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh
need jq jq jq

# What each crate may depend on. See docs/architecture.md.
declare -A allowed=(
  [schema]=""
  [rdb]=""
  [audit]="schema rdb"
  [view]="schema audit"
  [live]="schema audit"
  [codegen]="schema audit view"
  [change]="schema audit live view"
  [watch]="schema audit live view"
  [testkit]=""
  [bench]="testkit"
)

faults=0
fault() { say "$*" && faults=$((faults + 1)); }
while read -r package folder dependency; do
  crate=${package#keyward-}
  if [[ $package != keyward && $dependency == keyward-* && " ${allowed[$crate]-} " != *" ${dependency#keyward-} "* ]]; then
    fault "$package must not depend on $dependency"
  fi
  grep -rqw --include='*.rs' "${dependency//-/_}" "$folder/src" || fault "$package does not use $dependency"
done < <(cargo metadata --no-deps --format-version 1 | jq --raw-output '
  .packages[] | . as $package | .dependencies[] | select(.kind == null)
  | "\($package.name) \($package.manifest_path | ltrimstr(env.PWD + "/") | rtrimstr("Cargo.toml") + ".") \(.name)"')
((faults == 0)) || die "the crates' dependencies have $faults faults"
say "The crates are layered as they should be."
