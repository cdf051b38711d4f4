"""Run real libraries under the users that `keyward generate acl` makes, and audit the keys that they write.

    run.py KEYWARD REDIS_SERVER [OWNER...]

Each program gets its address in REDIS_URL, and fails unless its jobs ran. Then the server must have refused it
nothing, and the presets must claim every key that was seen, with the right type and TTL policy.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import redis

HERE = Path(__file__).resolve().parent
SCHEMA = ["--schema", str(HERE / "keyward.toml")]
# For each owner: its program, and families that the run must be seen to write.
PROGRAMS = {
    "bullmq": (["node", "bullmq.cjs"], "job job_lock completed failed delayed scheduler events job_processed"),
    "celery": ([sys.executable, "celery_app.py"], "result group binding control_binding unacked redbeat_entry"),
    "celery-eu": ([sys.executable, "celery_app.py", "eu:"], "result binding control_binding unacked"),
    "django": ([sys.executable, "django_app.py"], "session cached_session page page_headers fragment"),
    "express": (["node", "express.cjs"], "session"),
    "laravel": (["php", "laravel.php"], "queue notify delayed reserved session unique_job tagged_entry signal"),
    "rq": ([sys.executable, "rq_app.py"], "job results finished failed scheduled dependents worker group"),
    "sidekiq": (["ruby", "sidekiq.rb"], "queue retry dead schedule process processes daily_processed"),
}
RULES = {"unknown-key", "wrong-type", "missing-ttl", "unexpected-ttl"}
TIMEOUT_SECONDS = 300

# Locks and heartbeats are gone by the end, so every key is copied to another database while the program runs.
KEEP_COPIES = """
for _, key in ipairs(redis.call('KEYS', '*')) do
  if redis.call('COPY', key, key, 'DB', 1, 'REPLACE') == 1 then
    redis.call('SELECT', 1)
    if redis.call('PTTL', key) >= 0 then redis.call('EXPIRE', key, 3600) end
    redis.call('SELECT', 0)
  end
end
"""


@contextmanager
def running(command: list[str], env: dict[str, str]) -> Iterator[subprocess.Popen[bytes]]:
    """Start a program, and end it afterwards with all that it has started."""
    with subprocess.Popen(command, cwd=HERE, env=os.environ | env, start_new_session=True) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def server(binary: str, users: str) -> Iterator[tuple[redis.Redis, int]]:
    """Start an empty server with these users, and yield a client with all rights and the port."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        # With `default` off, a connection that forgets to log in can't pass unseen.
        Path(folder, "users.acl").write_text(f"{users}user default off\nuser admin on >secret ~* &* +@all\n")
        options = {"bind": "127.0.0.1", "port": port, "dir": folder, "logfile": "log", "aclfile": f"{folder}/users.acl"}
        words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        with running([binary, *words], {}) as process:
            admin = redis.Redis("127.0.0.1", port, username="admin", password="secret", decode_responses=True)
            while True:
                with suppress(redis.ConnectionError):
                    admin.ping()
                    break
                if process.poll() is not None:
                    sys.exit(f"the server did not start: {Path(folder, 'log').read_text()}")
                time.sleep(0.05)
            yield admin, port


def faults(keyward: str, admin: redis.Redis, port: int, owner: str) -> Iterator[str]:
    """Run one owner's program, and yield all that went wrong."""
    command, expected = PROGRAMS[owner]
    admin.execute_command("ACL", "SETUSER", owner, "on", ">secret")
    deadline = time.monotonic() + TIMEOUT_SECONDS
    with running(command, {"REDIS_URL": f"redis://{owner}:secret@127.0.0.1:{port}/0"}) as process:
        while process.poll() is None and time.monotonic() < deadline:
            admin.eval(KEEP_COPIES, 0)
            time.sleep(0.02)
        if process.returncode != 0:
            yield f"the program ended with {process.returncode}"
    admin.eval(KEEP_COPIES, 0)
    yield from (f"refused {entry['reason']} {entry['object']!r}" for entry in admin.acl_log(100))

    address = f"redis://admin:secret@127.0.0.1:{port}/1"
    audit = [keyward, "audit", address, *SCHEMA, "--format", "json", "--fail-on", "never", "--reveal"]
    report = json.loads(subprocess.run(audit, check=True, stdout=subprocess.PIPE).stdout)
    yield from (json.dumps(finding) for finding in report["findings"] if finding["rule"] in RULES)
    seen = {family["name"].rpartition(".")[2] for family in report["families"] if family["keys"]}
    yield from (f"no key of `{name}` was seen" for name in expected.split() if name not in seen)
    print(f"{owner}: {report['totals']['keys']} keys of {len(seen)} families", flush=True)


def main(keyward: str, binary: str, *owners: str) -> int:
    generated = subprocess.run([keyward, "generate", "acl", *SCHEMA], check=True, capture_output=True, text=True)
    found = [line for line in generated.stderr.splitlines() if "`login`" in line]
    for owner in owners or PROGRAMS:
        with server(binary, generated.stdout) as (admin, port):
            found += [f"{owner}: {fault}" for fault in faults(keyward, admin, port, owner)]
    print(*found, f"{len(found)} faults", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
