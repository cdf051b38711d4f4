"""Restores dumps into an empty server of each release, holds the result against a server that loaded them, and undoes it.

Usage: restore.py KEYWARD FOLDER SERVER...
"""

from __future__ import annotations

import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

Reply = bytes | int | None | list["Reply"]
# By database and name: the type, the deadline, what the digest leaves out, and the digest.
Keys = dict[tuple[int, bytes], list[Reply]]

DATABASES = 16
# Redis 6.2 has no PEXPIRETIME, and PTTL is exact only when the clock stands still around it.
FACTS = """
local key, extra = KEYS[1], {}
local function clock() local t = redis.call('TIME') return t[1] * 1000 + math.floor(t[2] / 1000) end
local at, kind = redis.pcall('PEXPIRETIME', key), redis.call('TYPE', key).ok
while type(at) ~= 'number' do
  local before, left = clock(), redis.call('PTTL', key)
  if left < 0 then at = left elseif clock() == before then at = before + left end
end
if kind == 'hash' then
  for _, field in ipairs(redis.call('HKEYS', key)) do
    local time = redis.pcall('HPEXPIRETIME', key, 'FIELDS', 1, field)[1] or -1
    if time > 0 then extra[#extra + 1] = redis.sha1hex(field) .. string.format('%d', time) end
  end
  for _, field in ipairs(#extra > 0 and redis.call('HKEYS', key) or {}) do
    extra[#extra + 1] = redis.sha1hex(field) .. redis.sha1hex(redis.call('HGET', key, field))
  end
elseif kind == 'stream' then
  for _, group in ipairs(redis.call('XINFO', 'GROUPS', key)) do
    extra[#extra + 1] = table.concat({group[2], group[4], group[8]}, ' ')
    for _, entry in ipairs(redis.call('XPENDING', key, group[2], '-', '+', 1000000)) do
      extra[#extra + 1] = table.concat({group[2], entry[1], entry[2], entry[4]}, ' ')
    end
  end
elseif kind == 'zset' then
  local pairs = redis.call('ZRANGE', key, 0, -1, 'WITHSCORES')
  for index = 1, #pairs, 2 do
    local score = tonumber(pairs[index + 1])
    extra[#extra + 1] = pairs[index] .. string.format(' %.17g', score == 0 and 0 or score)
  end
elseif kind == 'array' then
  extra = {cmsgpack.pack(redis.call('ARNEXT', key), redis.call('ARSCAN', key, 0, '18446744073709551614'))}
end
table.sort(extra)
return {kind, at, extra}"""


class Server:
    """A server on a unix socket in a folder of its own."""

    def __init__(self, program: str, dump: Path | None = None) -> None:
        self.folder = Path(tempfile.mkdtemp())
        self.url = f"unix://{self.folder}/socket"
        if dump:
            shutil.copy(dump, self.folder / "dump.rdb")
        version = subprocess.run([program, "--version"], capture_output=True, text=True, check=True).stdout
        options = ["--port", "0", "--unixsocket", "socket", "--save", ""]
        options += [] if " v=6." in version else ["--enable-debug-command", "yes"]
        self.process = subprocess.Popen([program, *options], cwd=self.folder, stdout=subprocess.DEVNULL)
        self.is_up = False
        while not self.is_up and self.process.poll() is None:
            try:
                with socket.socket(socket.AF_UNIX) as link:
                    link.connect(f"{self.folder}/socket")
                    self.stream = link.makefile("rwb")
                self.is_up = self.call("PING") == b"PONG"
            except (OSError, RuntimeError):
                time.sleep(0.01)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.folder)

    def call(self, *words: str | bytes) -> Reply:
        return self.call_all([words])[0]

    def call_all(self, commands: list[tuple[str | bytes, ...]]) -> list[Reply]:
        for command in commands:
            words = [word.encode() if isinstance(word, str) else word for word in command]
            self.stream.write(b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(w), w) for w in words))
        self.stream.flush()
        return [self.read() for _ in commands]

    def read(self) -> Reply:
        line = self.stream.readline()
        kind, rest = line[:1], line[1:-2]
        if kind == b"+":
            return rest
        if kind == b":":
            return int(rest)
        if kind == b"*":
            return [self.read() for _ in range(int(rest))]
        if kind == b"$":
            return None if rest == b"-1" else self.stream.read(int(rest) + 2)[:-2]
        raise RuntimeError(line)

    def keys(self) -> Keys:
        found: Keys = {}
        for db in range(DATABASES):
            _, listed = self.call_all([("SELECT", str(db)), ("KEYS", "*")])
            assert isinstance(listed, list)
            names = [name for name in listed if isinstance(name, bytes)]
            for name, facts in zip(names, self.call_all([("EVAL", FACTS, "1", name) for name in names]), strict=True):
                assert isinstance(facts, list)
                found[db, name] = facts
            # An array's digest takes in each of its unset indexes.
            names = [name for name in names if found[db, name][0] != b"array"]
            for name, digest in zip(names, self.call_all([("DEBUG", "DIGEST-VALUE", it) for it in names]), strict=True):
                found[db, name].append(digest)
        return found


def loaded_keys(dump: Path, program: str) -> Keys | None:
    """The keys of a server that has loaded the dump, unless it can't."""
    server = Server(program, dump)
    try:
        return server.keys() if server.is_up else None
    except (OSError, RuntimeError):
        # Redis 8.8 loads some listpacks of other releases, and then crashes on reading them.
        server.process.wait(timeout=60)
        return None
    finally:
        server.close()


def needs_newer_server(facts: list[Reply]) -> bool:
    return facts[0] not in (b"string", b"list", b"set", b"zset", b"hash") or (facts[0] == b"hash" and facts[2] != [])


def check(keyward: str, dump: Path, expected: Keys, target: Server, can_load: bool) -> str | None:
    """What is wrong with the restore or its undo, if anything."""
    journal = target.folder / "journal"
    options = ["--apply", "--journal", str(journal), "--format", "json", "--no-schema", "--timeout", "2m"]
    run = subprocess.run([keyward, "restore", dump, "--into", target.url, *options], capture_output=True, check=False)
    try:
        if run.returncode > 1:
            return f"restore failed: {run.stderr!r}"
        report, restored = json.loads(run.stdout), target.keys()
        if any(facts[0] == b"hash" and expected.get(key) != facts for key, facts in restored.items()):
            # A digest takes in expired fields until the server's next cycle removes them.
            time.sleep(1)
            restored = target.keys()
        # A key may expire between the two readings.
        soon = time.time() * 1000 + 60_000
        lasting = {key for key, facts in expected.items() if not (isinstance(facts[1], int) and 0 < facts[1] < soon)}
        missing = lasting - restored.keys()
        # Releases differ in how a digest takes in scores and field TTLs, so there the facts before it have to do.
        apart = {key for key, facts in restored.items() if facts[0] in (b"zset", b"hash") and facts[2] != []}
        ends = {key: 3 if key in apart and not can_load else 4 for key in restored}
        wrong = [key for key, end in ends.items() if expected.get(key, [])[:end] != restored[key][:end]]
        wrong += [key for key in missing if can_load or not needs_newer_server(expected[key])]
        if wrong or len(missing) != report["totals"]["skipped"]:
            left = [(group["what"], group["keys"]) for group in report["left"]]
            return f"{len(missing)} missing, {left}, {[(it, expected.get(it), restored.get(it)) for it in wrong[:2]]}"
        undo = subprocess.run([keyward, "undo", target.url, *options], capture_output=True, check=False)
        if undo.returncode != 0 or target.keys():
            return f"undo left {list(target.keys())[:3]}: {undo.stderr!r}"
        return None
    finally:
        journal.unlink(missing_ok=True)
        target.call("FLUSHALL")


def main() -> int:
    keyward, folder, *programs = sys.argv[1:]
    targets = [Server(program) for program in programs]
    restores = faults = 0
    try:
        for dump in sorted(Path(folder).rglob("*.rdb")):
            own = [loaded_keys(dump, program) for program in programs]
            loaded = [keys for keys in own if keys is not None]
            # A server also loads some files that are refused as damaged, such as one with data after its end.
            is_readable = subprocess.run([keyward, "keys", dump], capture_output=True, check=False).returncode == 0
            for program, target, keys in zip(programs, targets, own, strict=True) if loaded and is_readable else ():
                fault = check(keyward, dump, loaded[-1] if keys is None else keys, target, keys is not None)
                restores, faults = restores + 1, faults + bool(fault)
                if fault:
                    print(f"{dump} into {program}: {fault[:900]}", flush=True)
    finally:
        for target in targets:
            target.close()
    print(f"{restores - faults} of {restores} restores were exact, and were undone")
    return 1 if faults or not restores else 0


if __name__ == "__main__":
    sys.exit(main())
