"""Runs the Spark job on a loopback cluster of two workers, and kills one in the middle of a task.

The joined report must equal that of one keyward process. Spark must also read the Parquet of `keys`.

    spark.py KEYWARD
"""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pyspark.sql import SparkSession

KEYWARD = str(Path(sys.argv[1]).resolve())
MALL = Path("examples/mall").resolve()
TOOLS = Path(sys.executable).parent
LOOPBACK = "127.0.0.1"
PATIENCE_SECONDS = 500
# On the doomed worker a task hangs. Elsewhere tasks wait for that, so the doomed worker is sure to get one.
WRAPPER = """#!/bin/sh
if [ "$DOOMED" ]; then echo $$ >"$HANGING.new"; mv "$HANGING.new" "$HANGING"; exec sleep 600; fi
until [ -f "$HANGING" ]; do sleep 0.2; done
exec "$REAL_KEYWARD" "$@"
"""


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as server:
        return int(server.getsockname()[1])


def wait_until(what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not holds():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.2)


@contextmanager
def running(log: Path, *words: str | Path, **variables: str) -> Iterator[subprocess.Popen[bytes]]:
    """Start a program, and end it and its children afterwards. Show the end of its log if anything failed."""
    with log.open("wb") as file:
        child = subprocess.Popen(words, env=os.environ | variables, stdout=file, stderr=file, start_new_session=True)
    try:
        yield child
    except BaseException:
        print(log.name, log.read_text()[-3000:], file=sys.stderr)
        raise
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def run_job(folder: Path, arguments: list[str]) -> int:
    hanging, wrapper, port = folder / "hanging", folder / "keyward", free_port()
    wrapper.write_text(WRAPPER)
    wrapper.chmod(0o755)
    os.environ.update(HANGING=str(hanging), REAL_KEYWARD=KEYWARD, SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false")
    master = f"spark://{LOOPBACK}:{port}"
    with ExitStack() as stack:

        def daemon(name: str, role: str, *words: str, **variables: str) -> subprocess.Popen[bytes]:
            start = [f"org.apache.spark.deploy.{role}", "--host", LOOPBACK, "--webui-port", str(free_port()), *words]
            return stack.enter_context(running(folder / f"{name}.log", TOOLS / "spark-class", *start, **variables))

        daemon("master", "master.Master", "--port", str(port))
        wait_until("the master is up", lambda: "ALIVE" in (folder / "master.log").read_text())
        worker = ["worker.Worker", "--cores", "1", "--memory", "1g", "--work-dir"]
        daemon("healthy", *worker, str(folder / "healthy"), master)
        doomed = daemon("doomed", *worker, str(folder / "doomed"), master, DOOMED="yes")
        submit = ["--master", master, "--conf", f"spark.driver.host={LOOPBACK}", "--conf", "spark.ui.enabled=false"]
        script = ["examples/fleet/spark_audit.py", "--keyward", str(wrapper), *arguments]
        job = stack.enter_context(running(folder / "job.log", TOOLS / "spark-submit", *submit, *script))
        wait_until("the doomed worker has a task", lambda: hanging.exists() or job.poll() is not None)
        task = int(hanging.read_text())
        os.killpg(doomed.pid, signal.SIGKILL)
        os.kill(task, signal.SIGKILL)
        code = job.wait(PATIENCE_SECONDS)
        assert re.search(r"Finished task \d+\.[1-9]", (folder / "job.log").read_text()), "no task was run again"
        return code


def check_job(folder: Path) -> None:
    sources = []
    for index in range(5):
        (folder / f"cache-{index}").mkdir()
        shutil.copy(MALL / "dump.rdb", folder / f"cache-{index}")
        sources.append(f"cache-{index}={folder}/cache-{index}")
    (folder / "cut.rdb").write_bytes((MALL / "dump.rdb").read_bytes()[:100_000])
    arguments = [*sources, f"cut={folder}/cut.rdb", "--schema", str(MALL / "keyward.toml"), "--output"]

    assert run_job(folder, [*arguments, str(folder / "spark.json")]) == 2
    assert subprocess.run([KEYWARD, "audit", *arguments, folder / "alone.json"], check=False).returncode == 2
    joined, alone = (json.loads((folder / name).read_text()) for name in ("spark.json", "alone.json"))
    for part in ("totals", "families", "findings"):
        assert joined[part] == alone[part], part
    assert joined["totals"]["keys"] == 5 * 2714 and not joined["complete"]
    assert [source["name"] for source in joined["sources"] if source["failure"]] == ["cut"]


def check_parquet(folder: Path) -> None:
    keys: list[str | Path] = [KEYWARD, "keys", MALL / "dump.rdb", "--schema", MALL / "keyward.toml"]
    subprocess.run([*keys, "-o", folder / "keys.parquet"], check=True)
    lines = subprocess.run([*keys, "-f", "jsonl"], check=True, stdout=subprocess.PIPE).stdout.splitlines()
    settings = SparkSession.Builder().master("local[1]").config("spark.driver.host", LOOPBACK)
    with settings.config("spark.ui.enabled", "false").getOrCreate() as spark:
        rows = [row.asDict() for row in spark.read.parquet(str(folder / "keys.parquet")).collect()]
    assert rows and all(row == row | json.loads(line) for row, line in zip(rows, lines, strict=True))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(SPARK_LOCAL_IP=LOOPBACK, SPARK_LOCAL_DIRS=scratch, PYSPARK_PYTHON=sys.executable)
        # Six short-lived JVMs start far sooner without the optimising compiler.
        os.environ["JAVA_TOOL_OPTIONS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
        os.environ["PATH"] = f"{TOOLS}{os.pathsep}{os.environ['PATH']}"
        check_parquet(Path(scratch))
        check_job(Path(scratch))
    print("The Spark job outlived a worker, and its report equals that of one process.")
