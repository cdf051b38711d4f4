#!/usr/bin/env bash
# Crates depend on each other in one direction only, and on nothing that they don't use. No files import each other
# in a circle.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh
need jq jq jq
need python3 python python3

# What each crate may depend on. See docs/architecture.md.
declare -A allowed=(
  [core]=""
  [schema]="core"
  [rdb]="core"
  [client]="core"
  [s3]="core client"
  [names]="core schema"
  [infer]="core schema names"
  [audit]="core schema rdb names infer"
  [source]="core schema rdb client s3 names audit"
  [change]="core schema rdb client names infer audit source"
  [advise]="core schema rdb client names audit source"
  [traffic]="core schema client names infer audit"
  [code]="core schema infer"
  [codegen]="core schema"
  [view]="core schema advise audit change traffic code"
  [serve]="core schema client audit source view"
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
  | "\($package.name) \($package.manifest_path | ltrimstr(env.PWD + "/") | rtrimstr("Cargo.toml") + ".") \(.rename // .name)"')
((faults == 0)) || die "the crates' dependencies have $faults faults"
python3 .ci/checks/import_circles.py src/main.rs crates/*/src/lib.rs crates/bench/src/main.rs ||
  die "move what both files need into a third"
say "The crates and their files are layered as they should be."
