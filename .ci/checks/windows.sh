#!/usr/bin/env bash
# Builds for Windows and runs the commands under Wine, against a real server. Results must be those of the Linux binary.
# KEYWARD names a Linux binary to compare with instead of the release build.
set -euo pipefail
cd "$(dirname "$0")/../.."
source scripts/lib.sh
source scripts/setup/servers.sh

if [[ $(uname -m) != x86_64 ]] || ! have apt-get; then
  skipped "Windows, which takes Debian's Wine on x86-64."
  exit
fi
need x86_64-w64-mingw32-gcc - gcc-mingw-w64-x86-64-win32
have wine || system_install wine wine64
need python3 python python3
need redis-server redis-server redis-server
need redis-cli redis-server redis-tools
need curl curl curl

linux=$(release_binary)
cross_cargo build --target x86_64-pc-windows-gnu
programs=$PWD/target/cross/x86_64-pc-windows-gnu/debug
x86_64-w64-mingw32-gcc -shared -Wall -Werror -o "$programs/bcryptprimitives.dll" tests/windows/bcryptprimitives.c -ladvapi32

# The overrides keep Wine from fetching Mono and Gecko, and its debugger from hiding a crash's exit code.
export WINEPREFIX=$cache/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe,winemenubuilder.exe=' LC_ALL=C.UTF-8
dir=$(mktemp -d)
trap 'jobs -p | xargs -r kill; wineserver --kill || true; wait; rm -rf "$dir"' EXIT
cp examples/mall/dump.rdb "$dir"
# With no envs, a change needs no --env.
sed '/^\[envs/,$d' examples/mall/keyward.toml >"$dir/keyward.toml"
cd "$dir"
mkdir -p "$WINEPREFIX"
wineserver --persistent=120
wine wineboot >wineboot.log 2>&1

windows() { wine "$programs/keyward.exe" "$@"; }
free_port() { python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'; }
redis() { redis-cli -p "$port" "$@"; }
wait_for() {
  local deadline=$((SECONDS + 120))
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || die "gave up waiting for: $*"
    sleep 0.1
  done
}
# exits CODE ARGUMENTS...: the output is left in the file `output`.
exits() {
  local status=0
  windows "${@:2}" >output 2>&1 || status=$?
  ((status == $1)) || die "keyward ${*:2} exited with $status, not $1: $(<output)"
}
says() { grep -qF -- "$1" output || die "the output lacks \`$1\`: $(<output)"; }
# same CODE ARGUMENTS...: Windows prints what Linux prints, but for how commands are quoted.
same() {
  exits "$@"
  "$linux" "${@:2}" >expected 2>&1 || true
  diff -I '^ *\$ keyward ' -I '"command"' expected output || die "keyward ${*:2} differs from Linux"
}

say "Dumps"
gzip --keep dump.rdb
same 0 check
same 1 audit dump.rdb --format json
same 1 audit dump.rdb.gz --format csv
same 0 infer dump.rdb
same 0 tree dump.rdb
same 0 keys dump.rdb --format jsonl
same 0 explain mall:cart:user:1
same 0 completions powershell
exits 1 audit - <dump.rdb
mkdir "备份 & co"
cp dump.rdb "备份 & co"
exits 1 audit "Z:${dir//\//\\}\\备份 & co" -o report.html
exits 1 audit '备份 & co\dump.rdb'
says '$ keyward keys "备份 & co\dump.rdb"'
exits 2 audit dump.rdb -o DUMP.RDB
says "it is an input"

say "Builders and the lint, with CRLF"
mkdir -p crlf/teams src/main/java/com/shop
printf 'include = ["teams/*.toml"]\r\n' >crlf/keyward.toml
printf '[keys.cart]\r\npattern = "mall:cart:user:{uid:int}"\r\n' >crlf/teams/checkout.toml
same 0 keys dump.rdb --family cart -s crlf/keyward.toml
sed -i 's/$/\r/' keyward.toml
for target in java python go typescript rust acl docs alerts; do
  file=src/main/java/com/shop/Keys.$target
  exits 0 generate "$target" -o "${file//\//\\}"
  "$linux" generate "$target" -o "$file" --check 2>/dev/null || die "the $target of Windows is stale on Linux"
  sed -i 's/$/\r/' "$file"
  exits 0 generate "$target" -o "$file" --check
done
grep -q '^package com.shop;' src/main/java/com/shop/Keys.java
mkdir app
printf 'import redis\r\n\r\nr = redis.Redis()\r\nr.flushall()\r\nr.get(f"mall:cart:user:{uid}")\r\n' >app/shop.py
same 1 lint app --format sarif
same 1 lint app --format github
says "file=app/shop.py,line=4"

say "A server"
port=$(free_port)
address=redis://127.0.0.1:$port
redis-server --bind 127.0.0.1 --port "$port" --dbfilename none.rdb --save '' --enable-debug-command yes >server.log &
wait_for redis ping
# Enough keys for the plan to go through the spool file.
redis debug populate 5000 mall:cache:product
redis debug populate 100 product:900
redis mset goods_900001 $'a\r\nb\x1a' goods_900002 c
before=$(redis debug digest)
exits 1 audit "$address"
says "5,102 keys"
exits 1 audit "$address" --snapshot
says "5,102 keys"
exits 0 infer "$address"
says 'mall:cache:product:{'
exits 2 audit unix:///redis.sock
says "not available on Windows"

# changes COMMAND ARGUMENTS...: it changes the keys and keeps a private journal, and undo brings them back.
changes() {
  exits 0 "$@" --apply --journal "$1.journal"
  [[ $(redis debug digest) != "$before" ]] || die "$1 changed nothing"
  # Wine turns an access list into a mode, giving the group what the user has. A file with no list of its own is 644.
  [[ $(stat -c %a "$1.journal") == 770 ]] || die "the journal has no private access list: $(ls -l "$1.journal")"
  exits 0 undo "$address" --apply --journal "$1.journal"
  [[ $(redis debug digest) == "$before" ]] || die "undo did not take back $1"
}
umask 022
changes purge "$address" --match '*'
changes rename "$address" --family product
changes fix-ttl "$address" --family product
changes restore dump.rdb --into "$address" --family switch
exits 2 audit "$address" -o purge.journal
says "it is a journal"

say "Ctrl-C, and a journal in use"
wine "$programs/keyward.exe" purge "$address" --match '*' --rate 200 --apply --journal stopped.journal >stopped.log 2>&1 &
purge=$!
has_begun() { (($(redis dbsize) < 5102)); }
wait_for has_begun
exits 2 undo "$address" --apply --journal stopped.journal
says "another keyward is using the journal"
kill -INT "$purge"
status=0 && wait "$purge" || status=$?
((status == 2)) || die "an interrupted purge exited with $status: $(<stopped.log)"
"$linux" undo "$address" --apply --journal stopped.journal >/dev/null
[[ $(redis debug digest) == "$before" ]] || die "Linux did not undo the interrupted purge of Windows"
! compgen -G '.keyward*' || die "temporary files were left behind"

say "advise, watch and serve"
exits 0 advise "$address"
# Like npm and mvn, it is a batch file that is named without its ending.
printf '@exit /b 7\r\n' >suite.cmd
redis-cli -p "$port" -r -1 -i 0.05 get mall:cache:product:1 >/dev/null &
exits 0 watch "$address" --duration 2s --max-lag 1m --ignore-cost --fail-on never
says product
WINEPATH=Z:$dir exits 7 watch "$address" --max-lag 1m --ignore-cost -- suite
http=127.0.0.1:$(free_port)
wine "$programs/keyward.exe" serve "$address" --listen "$http" >serve.log 2>&1 &
wait_for curl --fail --noproxy '*' --output output "http://$http/report.json"
says '"complete": true'
say "The Windows build works under Wine."
