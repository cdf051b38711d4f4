#!/usr/bin/env bash
# Outside the checkout, the committed code and the packaged crates each give a binary that audits the example.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Both builds share their dependencies, and neither needs optimising to prove that it installs.
export CARGO_TARGET_DIR=$scratch/target

audit_with() {
  "$1/bin/keyward" audit "$checkout/examples/mall/dump.rdb" -s "$checkout/examples/mall/keyward.toml" --fail-on never |
    grep -c missing-ttl >/dev/null
}

cargo package --quiet --workspace --exclude keyward-testkit --exclude keyward-bench --no-verify --allow-dirty
cd "$scratch"

cargo install --quiet --debug --locked --git "file://$checkout" --root from-git keyward
audit_with from-git

# The crates are not in a registry yet, so each one is pointed at its unpacked neighbours.
mkdir crates
for archive in target/package/*.crate; do tar --extract --file "$archive" --directory crates; done
patches=()
for crate in "$PWD"/crates/keyward-[a-z]*; do
  name=${crate##*/}
  patches+=(--config "patch.crates-io.${name%-*}.path='$crate'")
done
cp "$checkout/Cargo.lock" crates/keyward-[0-9]*/
cargo install --quiet --debug --path crates/keyward-[0-9]* --root from-crates "${patches[@]}"
audit_with from-crates
say "Both ways of installing give a working binary."
