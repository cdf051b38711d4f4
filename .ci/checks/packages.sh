#!/usr/bin/env bash
# Packs the release binary, and uses each package as a user would: outside the checkout, and with no Rust on PATH.
# KEYWARD names a binary to pack instead; it must come from packaging/build.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh

need node nodejs nodejs
need npm nodejs npm
pip_install "$cache/tools/pre-commit" 'pre-commit==4.*'
host=$(rustc --print host-tuple)
keyward=$(release_binary)
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

packaging/dist "$scratch/dist" "$host=$keyward"
wheel=$(echo "$scratch"/dist/*.whl)
if [[ $host == x86_64-unknown-linux-gnu ]] && have micromamba; then
  conda_install "$cache/tools/glibc-2.17" sysroot_linux-64=2.17
  old_libraries=$cache/tools/glibc-2.17/x86_64-conda-linux-gnu/sysroot/lib64
else
  skipped "the run on glibc 2.17, which takes x86-64 Linux and micromamba."
fi

# pre-commit clones the hooks, so they are committed as they are now.
commit() { git -C "$1" add --all && git -C "$1" -c user.name=ci -c user.email=ci@example.com commit --quiet --message ci; }
git init --quiet "$scratch/hooks"
project_files . | tar --create --null --files-from - | tar --extract --directory "$scratch/hooks"
commit "$scratch/hooks"

cd "$scratch"
python3 -m venv python
mkdir bin
for program in basename bash cat cmp cp env git grep gzip node npm rm sed sh tar uname; do
  ln -s "$(command -v "$program")" bin
done
PATH=$scratch/bin
! have cargo || die "Rust is still on PATH"

git init --quiet project
cp "$checkout"/examples/mall/{dump.rdb,keyward.toml} project
cd project
"$keyward" audit dump.rdb --fail-on never >../expected
grep -q missing-ttl ../expected

# exits CODE COMMAND...: its output is left in ../output.
exits() {
  local status=0
  "${@:2}" >../output 2>&1 || status=$?
  ((status == $1)) || die "${*:2} exited with $status, not $1: $(<../output)"
}
audits() {
  exits 1 "$@" audit - <dump.rdb
  exits 2 "$@" audit 'no such.rdb'
  exits 1 "$@" audit dump.rdb
  cmp ../output ../expected
}

say "The archive"
tar --extract --gzip --file ../dist/*.tar.gz --directory ..
audits ../keyward-*/keyward
[[ ! ${old_libraries:-} ]] ||
  audits env LD_BIND_NOW=1 "$old_libraries/ld-linux-x86-64.so.2" --library-path "$old_libraries" ../keyward-*/keyward

say "The wheel"
../python/bin/pip install --quiet --disable-pip-version-check --no-index "$wheel"
audits ../python/bin/keyward

say "The npm package"
npm install --prefix ../node --offline --silent --no-audit --ignore-scripts ../dist/*.tgz
audits ../node/node_modules/.bin/keyward
rm -r ../node/node_modules/keyward-redis-*
exits 2 ../node/node_modules/.bin/keyward --version
grep -q "is not installed" ../output

say "The GitHub Action"
action() {
  RUNNER_TEMP=$scratch GITHUB_PATH=$scratch/path INPUT_WHEEL=$1 INPUT_ARGS=$2 INPUT_WORKING_DIRECTORY=. \
    ../python/bin/python "$checkout/packaging/action.py"
}
exits 0 action "$wheel" ""
audits "$(<../path)/keyward"
exits 1 action "$wheel" "audit 'dump.rdb'"
cmp ../output ../expected
exits 2 action missing.whl check

say "The pre-commit hooks"
cat >.pre-commit-config.yaml <<CONFIG
repos:
  - repo: $scratch/hooks
    rev: $(git -C ../hooks rev-parse HEAD)
    hooks:
      - { id: keyward-check, additional_dependencies: [$wheel] }
      - { id: keyward-lint, additional_dependencies: [$wheel] }
      - { id: keyward-generate, additional_dependencies: [$wheel], args: [python, -o, keys.py] }
CONFIG
hooks() { PRE_COMMIT_HOME=$scratch/pre-commit "$cache/tools/pre-commit/bin/pre-commit" run --all-files "$@"; }
# fails HOOK CAUSE
fails() {
  git add --all
  exits 1 hooks "$1"
  grep -qF "$2" ../output || die "$1 failed for another reason: $(<../output)"
}
fails keyward-generate "keys.py does not exist"
"$keyward" generate python -o keys.py
commit .
exits 0 hooks
(($(grep -c Passed ../output) == 3)) || die "not every hook ran: $(<../output)"
printf 'import redis\n\nredis.Redis().flushall()\n' >app.py
fails keyward-lint dangerous-command
echo '[keys.broken' >>keyward.toml
fails keyward-check "invalid TOML"
say "Every package works."
