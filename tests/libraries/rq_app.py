"""RQ with a real worker: results, failures, dependencies, groups, scheduled jobs and commands."""

import os
import subprocess
import sys
import time
from datetime import timedelta

from redis import Redis
from rq import Queue, Retry, Worker
from rq.command import send_shutdown_command
from rq.group import Group

URL = os.environ["REDIS_URL"]
connection = Redis.from_url(URL)
queue = Queue("eu:mail", connection=connection)

first = queue.enqueue("time.sleep", 0.5)
second = queue.enqueue("math.sqrt", 9, depends_on=first)
failing = queue.enqueue("math.sqrt", -1, retry=Retry(max=1))
later = queue.enqueue_in(timedelta(seconds=1), "math.sqrt", 4)
queue.enqueue_in(timedelta(hours=1), "math.sqrt", 4).cancel()
grouped = Group.create(connection).enqueue_many(queue, [Queue.prepare_data("math.sqrt", [1])])

options = ["--url", URL, "--with-scheduler", "--logging_level", "CRITICAL"]
worker = subprocess.Popen([sys.executable, "-m", "rq.cli", "worker", queue.name, *options])
while not (all(job.is_finished for job in [second, later, *grouped]) and failing.is_failed):
    assert worker.poll() is None
    time.sleep(0.1)
assert (second.return_value(), later.return_value()) == (3, 2)

send_shutdown_command(connection, Worker.all(connection)[0].name)
assert worker.wait() == 0
