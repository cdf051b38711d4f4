"""Runs the releases of a service side by side through the recipes of docs/renaming.md.

Usage: service.py PORT RELEASE..., where `migrate` between two releases runs keyward's commands.
It prints what went wrong, as JSON. old.py and new.py are the builders from before and after the renaming.
"""

import itertools
import json
import random
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import redis

# isort: split
import new
import old

PORT = int(sys.argv[1])
OPERATIONS = 150  # The least that each worker makes in each deploy.
client: Any = redis.Redis(host="127.0.0.1", port=PORT, decode_responses=True)
before, after = old.Keys("prod"), new.Keys("prod")
route = client.register_script(new.ROUTE_SCRIPT)
add_to_cart = client.register_script(
    new.ROUTE_FUNCTION
    + """
    local key = route(KEYS, ARGV[1])
    local count = redis.call('HINCRBY', key, 'sku', 1)
    redis.call('EXPIRE', key, 3600)
    return count"""
)

# What really happened, to hold Redis against.
mutex = threading.Lock()
replies: dict[tuple[str, int], list[int]] = {}
database: Counter[int] = Counter()
holders: Counter[int] = Counter()
pushed: list[str] = []
popped: list[str] = []
faults: Counter[str] = Counter()


class Release:
    """`before` and `after` know one name. `old` and `new` route, and create keys under that name."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.routes = name in ("old", "new")
        self.keys: old.Keys | new.Keys = before if name in ("before", "old") else after

    def call(self, family: str, id: int, command: str, *arguments: object) -> Any:
        if self.routes:
            return route(keys=getattr(after, f"{family}_names")(id), args=[self.name, command, *arguments])
        return client.execute_command(command, getattr(self.keys, family)(id), *arguments)

    def shop(self, id: int) -> None:
        if self.routes:
            count = add_to_cart(keys=after.cart_names(id), args=[self.name])
        else:
            count, _ = client.pipeline().hincrby(self.keys.cart(id), "sku").expire(self.keys.cart(id), 3600).execute()
        replies.setdefault(("cart", id), []).append(count)

    def count(self, id: int) -> None:
        replies.setdefault(("visits", id), []).append(self.call("visits", id, "INCRBY", 1))

    def lock(self, id: int) -> None:
        if self.call("order_lock", id, "SET", "token", "NX", "EX", 3600):
            with mutex:
                holders[id] += 1
                faults["two holders"] += holders[id] > 1
            client.ping()
            with mutex:
                holders[id] -= 1
            self.call("order_lock", id, "DEL")

    def produce(self, job: str) -> None:
        client.lpush(self.keys.mail(), job)
        pushed.append(job)

    def consume(self) -> bool:
        names = after.mail_names()[::-1] if self.routes else [self.keys.mail()]
        taken = client.brpop(names, timeout=0.01)
        popped.extend(taken[1:] if taken else [])
        return bool(taken)

    def edit(self, id: int) -> None:
        with mutex:
            database[id] += 1
            client.unlink(*(after.page_names(id) if self.routes else [self.keys.page(id)]))

    def view(self, id: int) -> None:
        with mutex:
            cached = client.get(self.keys.page(id))
            faults["stale page"] += cached not in (None, str(database[id]))
            client.set(self.keys.page(id), database[id], ex=3600)

    def work(self, seed: int, ids: int, is_over: Callable[[], bool]) -> None:
        choose = random.Random(seed).randrange
        for turn in itertools.takewhile(lambda turn: turn < OPERATIONS or not is_over(), itertools.count()):
            self.shop(choose(ids))
            self.count(choose(ids))
            self.lock(choose(2))
            self.produce(f"{seed}.{turn}")
            self.consume()
            (self.edit if choose(3) == 0 else self.view)(choose(20))


def migrate() -> None:
    """What is run while only the release that creates new names is in service."""
    journals = (f"--journal={number}.journal" for number in itertools.count())
    for command in "rename --family cart --family visits", "purge --family page --rule legacy-name":
        words = ["keyward", *command.split(), f"redis://127.0.0.1:{PORT}", "--env=prod", "--apply"]
        # A key that is written again and again is skipped, and taken by the next run.
        while (code := subprocess.run([*words, next(journals)], stdout=sys.stderr, check=False).returncode) == 1:
            pass
        assert code == 0
    while client.exists(before.mail()):
        Release("new").consume()


def main(steps: list[str]) -> None:
    seeds = itertools.count()
    for number, (last, step) in enumerate(itertools.pairwise([steps[0], *steps]), start=1):
        releases = [Release("new" if name == "migrate" else name) for name in (last, step) * 2]
        with ThreadPoolExecutor(len(releases) + 1) as pool:
            chore = pool.submit(migrate if step == "migrate" else lambda: None)
            # Each deploy meets keys that exist, and keys that don't yet.
            workers = [pool.submit(release.work, next(seeds), 100 * number, chore.done) for release in releases]
            for future in [chore, *workers]:
                future.result()
    while Release("after").consume():
        pass
    for (family, id), counts in replies.items():
        stored = client.hget(after.cart(id), "sku") if family == "cart" else client.get(after.visits(id))
        faults[f"wrong {family}"] += sorted(counts) != list(range(1, len(counts) + 1)) or stored != str(len(counts))
    faults["lost jobs"] += sorted(pushed) != sorted(popped)
    print(json.dumps({"writes": sum(map(len, replies.values())), "faults": +faults}))


main(sys.argv[2:])
