"""Celery with a real worker: tasks, priorities, a chord, remote control, events and RedBeat.

The first argument, if there is one, is the `global_keyprefix`.
"""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

from celery import Celery, chord, group
from redbeat import RedBeatScheduler, RedBeatSchedulerEntry

if __name__ == "__main__":
    os.environ["PREFIX"] = "".join(sys.argv[1:])
URL, PREFIX = os.environ["REDIS_URL"], os.environ["PREFIX"]
WAIT = 120

app = Celery("celery_app", broker=URL, backend=URL)
app.conf.broker_transport_options = {"global_keyprefix": PREFIX}
app.conf.result_backend_transport_options = {"global_keyprefix": PREFIX}
app.conf.update(task_acks_late=True, worker_direct=True, task_send_sent_event=True)


@app.task(name="total")
def total(numbers: list[int]) -> int:
    time.sleep(0.3)
    return sum(numbers)


def main() -> None:
    waiting = [
        total.delay([1, 2]),
        total.apply_async([[3]], queue="mail", priority=6),
        total.apply_async([[3]], countdown=1, task_id="import:7"),
    ]
    options = ["--queues", "celery,mail", "--events", "--concurrency", "1", "--hostname", "one@test"]
    worker = subprocess.Popen([sys.executable, "-m", "celery", "--quiet", "--app", "celery_app", "worker", *options])
    assert [result.get(WAIT) for result in waiting] == [3, 3, 3]
    assert chord([total.s([1]), total.s([2])])(total.s()).get(WAIT) == 3
    results = group(total.s([4]), total.s([5]))()
    results.save()
    assert results.get(WAIT) == [4, 5]
    assert app.control.ping(timeout=WAIT, limit=1) == [{"one@test": {"ok": "pong"}}]
    assert "one@test" in app.control.inspect(timeout=WAIT, limit=1).stats()

    # As Flower and `celery events` listen.
    events: list[object] = []
    with app.connection() as connection:
        receiver = app.events.Receiver(connection, handlers={"*": events.append})
        while not events:
            with suppress(socket.timeout):
                receiver.capture(limit=1, timeout=5, wakeup=True)

    # RedBeat ignores the prefix.
    if not PREFIX:
        RedBeatSchedulerEntry("digest", "total", 60, args=[[1]], app=app).save()
        scheduler = RedBeatScheduler(app, lazy=True)
        scheduler.setup_schedule()
        assert "digest" in scheduler.schedule

    app.control.shutdown()
    assert worker.wait(WAIT) == 0


if __name__ == "__main__":
    main()
