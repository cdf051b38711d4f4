# shellcheck shell=bash
# Shared by scripts/ and .ci/. Source it from the root of the checkout.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/keyward-dev

say() { printf '%s\n' "$*" >&2; }
die() { say "error: $*"; exit 1; }
have() { command -v "$1" >/dev/null; }
as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# project_files PATHSPEC...: tracked and new files, NUL-separated.
project_files() {
  local file
  git ls-files -z --cached --others --exclude-standard -- "$@" | while IFS= read -r -d '' file; do
    [[ ! -f $file ]] || printf '%s\0' "$file"
  done
}

# install_once DIR COMMAND...: has COMMAND fill DIR, unless it has done so before.
install_once() {
  local dir=$1
  shift
  [[ -f $dir/.installed && $(<"$dir/.installed") == "$*" ]] && return
  say "Installing ${dir##*/} in ${dir%/*}"
  rm -rf "$dir"
  mkdir -p "${dir%/*}"
  "$@" >&2 && printf '%s\n' "$*" >"$dir/.installed"
}

# conda_install DIR SPEC...: conda-forge packages, with their programs in DIR/bin.
conda_install() {
  install_once "$1" micromamba create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

# pip_install DIR SPEC...: a virtual environment with these PyPI packages.
pip_install() {
  need python3 python python3-venv
  install_once "$1" make_venv "$@"
}
make_venv() { python3 -m venv "$1" && "$1/bin/pip" install --quiet --disable-pip-version-check "${@:2}"; }

# install_server redis-7.4: puts that release in $cache/servers/redis-7.4/bin.
install_server() { conda_install "$cache/servers/$1" "${1%-*}-server=${1#*-}"; }

# system_install PACKAGE...: the packages go by their Debian names.
system_install() {
  say "Installing $* with the system's package manager"
  if have apt-get; then
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
  elif have dnf; then
    as_root dnf install --assumeyes "$@"
  elif have brew; then
    brew install "$@"
  else
    die "install $* or micromamba, then run this again"
  fi >&2
}

# need PROGRAM CONDA_SPEC DEBIAN_PACKAGE: puts PROGRAM on PATH. With CONDA_SPEC "-", only the system provides it.
need() {
  have "$1" && return
  if [[ $2 != - ]] && have micromamba; then
    conda_install "$cache/tools/$1" "$2"
    PATH+=:$cache/tools/$1/bin
  else
    system_install "$3"
  fi
  have "$1" || die "$1 is still missing"
}

# Puts cargo-zigbuild on PATH, with Zig: a C compiler and linker for other platforms and older releases of glibc.
need_zig() {
  pip_install "$cache/tools/zig" 'cargo-zigbuild==0.24.*' 'ziglang==0.17.*'
  PATH=$cache/tools/zig/bin:$PATH
}

# Sources every script in scripts/setup. Each is quick when there is nothing left to install.
set_up() {
  local script
  for script in scripts/setup/*.sh; do
    # shellcheck source=/dev/null
    source "$script"
  done
}

# Builds the release binary as it is shipped, and prints its path. All checks share this one build.
# KEYWARD names a binary to use instead.
release_binary() { if [[ ${KEYWARD:-} ]]; then echo "$KEYWARD"; else packaging/build; fi; }

# skipped WHAT: says that a check, or a part of one, was not run. .ci/run repeats these lines when it ends.
skipped() {
  say "Not checked: $*"
  [[ ! ${KEYWARD_CI_SKIPPED:-} ]] || printf '%s: %s\n' "$0" "$*" >>"$KEYWARD_CI_SKIPPED"
}

# Ends a check that needs the material kept beside the checkout, and says so, when that is absent.
need_shared() {
  [[ -d ../shared ]] && return
  skipped "$1, because ../shared is absent."
  exit 0
}

# start_shop [SERVER OPTIONS]: a server on $dir/socket with the reference workload, whose truth is in $dir/truth.json.
# Both are gone when the script ends.
start_shop() {
  need python3 python python3
  need redis-server redis-server redis-server
  need redis-cli redis-server redis-tools
  dir=$(mktemp -d)
  redis-server --port 0 --unixsocket "$dir/socket" --dir "$dir" --save '' "$@" >"$dir/log" 2>&1 &
  server=$!
  trap 'kill "$server"; wait; rm -rf "$dir"' EXIT
  until [[ -S $dir/socket ]]; do
    kill -0 "$server" || die "the server did not start: $(<"$dir/log")"
    sleep 0.05
  done
  # A new seed each time tries more keyspaces; SEED repeats one.
  local seed=${SEED:-$RANDOM}
  say "SEED=$seed"
  python3 ../shared/workload/shop.py 200000 --seed "$seed" --truth "$dir/truth.json" | redis-cli -s "$dir/socket" --pipe
}

# cross_cargo COMMAND ARGUMENTS...: cargo for another platform, with its output in target/cross. It compiles the
# standard library too, so it needs no `rustup target add`. CARGO_COMMAND names a program to use for cargo.
cross_cargo() {
  local library version
  library=$(rustc --print sysroot)/lib/rustlib/src/rust/library
  if [[ ! -d $library ]]; then
    have micromamba || die "run \`rustup component add rust-src\`, then this again"
    read -r _ version _ < <(rustc --version)
    conda_install "$cache/tools/rust-src" "rust-src=$version"
    library=$cache/tools/rust-src/lib/rustlib/src/rust/library
  fi
  __CARGO_TESTS_ONLY_SRC_ROOT=$library RUSTC_BOOTSTRAP=1 "${CARGO_COMMAND:-cargo}" "$@" --package keyward \
    --target-dir target/cross -Zbuild-std=std,panic_abort --config 'profile.dev.panic="abort"'
}
