# shellcheck shell=bash disable=SC2154 # cache is set by scripts/lib.sh, matrix by scripts/test.
# Servers go in $cache/servers/NAME/bin, where crates/testkit looks for them.

# The newest release whose dumps the benchmark's peers can read.
default_server=redis-8.6

# Debian's redis-server package would also start a service. The program itself is in redis-tools, and its name
# decides what it does.
link_debian_server() {
  system_install redis-tools
  mkdir -p "$1/bin"
  ln -s /usr/bin/redis-check-rdb "$1/bin/redis-server"
}

if [[ ${matrix:-} ]]; then
  have micromamba || die "--matrix needs micromamba, to install old and new servers from conda-forge"
  for server in redis-{6.2,7.2,7.4,8.6,8.8} valkey-{9.0,9.1}; do
    install_server "$server"
  done
  # Not every copy of conda-forge has this one.
  install_server valkey-8 || skipped "Valkey 8, which could not be installed."
  unset KEYWARD_TEST_SERVERS
elif [[ ! ${KEYWARD_TEST_SERVERS:-} ]] && ! compgen -G "$cache/servers/*/.installed" >/dev/null &&
  ! have redis-server && ! have valkey-server; then
  if have micromamba; then
    install_server "$default_server"
  elif have apt-get; then
    install_once "$cache/servers/debian" link_debian_server "$cache/servers/debian"
  else
    system_install valkey
  fi
fi

# Scripts that start a server of their own find it, and its client, on PATH.
PATH+=:$cache/servers/$default_server/bin:$cache/servers/debian/bin
