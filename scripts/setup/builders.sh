# shellcheck shell=bash disable=SC2154 # cache is set by scripts/lib.sh.
# What tests/codegen/builders.rs needs to format, lint, compile and run the generated builders. It looks on PATH, and
# in $cache/builders.

builders=$cache/builders

need python3 python python3-venv
need node nodejs nodejs
need npm nodejs npm
need javac openjdk default-jdk-headless
if ! have go && have micromamba; then
  conda_install "$builders/go" go-nocgo
  PATH+=:$builders/go/bin
fi
need go - golang-go

pip_install() {
  python3 -m venv "$builders/python" && "$builders/python/bin/pip" install --quiet --disable-pip-version-check "$@"
}
install_once "$builders/python" pip_install 'ruff==0.16.*' 'mypy==2.4.*' 'redis==8.*' tzdata

npm_install() { npm install --prefix "$builders/node" --silent --no-audit --no-fund "$@"; }
install_once "$builders/node" npm_install typescript@6.0 prettier@3.10 eslint@10 @eslint/js@10 typescript-eslint@8 \
  ioredis@6 @types/node@20

if have micromamba; then
  conda_install "$builders/java-format" google-java-format=1.34
elif ! have google-java-format; then
  # Debian has none, and npm's package wraps the jar.
  npm_java_format() {
    npm install --prefix "$1" --silent --no-audit --no-fund "$2" && ln -s node_modules/.bin "$1/bin"
  }
  install_once "$builders/java-format" npm_java_format "$builders/java-format" google-java-format@2.0.1
fi

# go-redis as Debian has it, so that no Go module has to be downloaded.
unpack_debian() {
  as_root apt-get update -qq && mkdir -p "$1" && (cd "$1" && apt-get download -qq "$2" && dpkg --extract ./*.deb .)
}
if have apt-get; then
  install_once "$builders/go-redis" unpack_debian "$builders/go-redis" golang-gopkg-redis.v5-dev
fi
