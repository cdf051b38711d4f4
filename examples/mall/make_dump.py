#!/usr/bin/env python3
"""Have a throwaway server write the mall's dump.rdb. Usage: make_dump.py [SERVER PROGRAM]"""

import json
import random
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import NamedTuple

HOUR = 3600
DAY = 24 * HOUR
SHANGHAI = timezone(timedelta(hours=8))
PRODUCTS = ["机械键盘", "无线鼠标", "保温杯", "desk lamp", "travel mug", "USB-C cable", "backpack"]
INTERESTS = ["数码", "美妆", "户外", "books", "coffee", "gaming", "running"]
# 555-0100 to 555-0199 are set aside for fiction.
PHONES = [f"+120255501{n:02}" for n in range(100)]

rng = random.Random(1)


class Key(NamedTuple):
    command: str
    name: str
    arguments: list[object]
    ttl: float | None = None


def string(name: str, value: object, ttl: float | None = None) -> Key:
    return Key("SET", name, [value], ttl)


def remaining(ttl: int) -> float:
    """What is left of a TTL in steady traffic, with time to spare for the save."""
    return rng.uniform(5, ttl)


def page(product: int) -> str:
    fields = {"id": product, "name": PRODUCTS[product % len(PRODUCTS)], "price": 990 + product * 70 % 9000}
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":"))


def article(number: int) -> str:
    steps = [f"Step {step}: choose your {PRODUCTS[(number + step) % len(PRODUCTS)]}" for step in range(1, 16)]
    items = "".join(f'<li class="help-step"><a href="/help/{number}">{step}</a></li>' for step in steps)
    return f"<h1>Help {number}</h1><ol>{items}</ol>"


def healthy() -> Iterator[Key]:
    now = datetime.now(SHANGHAI)
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=1)
    for n in range(101, 601):
        yield string(f"mall:cache:product:{n}", page(n), remaining(720))
    for n in range(90_001, 90_041):
        yield string(f"mall:cache:product:{n}:null", "", remaining(60))
    for country, count in {"cn": 60, "de": 25, "us": 35}.items():
        for n in range(1, count + 1):
            yield string(f"mall:{country}:cache:article:v2:{n}", article(n), remaining(HOUR + 600))
    for uid in range(1001, 1201):
        lines = [x for sku in rng.sample(range(101, 601), rng.randint(1, 6)) for x in (sku, rng.randint(1, 3))]
        yield Key("HSET", f"mall:cart:user:{uid}", [*lines], remaining(30 * DAY))
    for n in range(1, 6):
        yield string(f"mall:lock:order:{{{now:%Y%m%d}{n:03}}}", f"worker-{n}", remaining(10))
    for phone in PHONES[:48]:
        yield string(f"mall:captcha:login:{phone}", rng.randrange(100_000, 1_000_000), remaining(300))
    for phone in PHONES[:15]:
        yield string(f"mall:cooldown:sms:{phone}", 1, remaining(60))
    for phone in PHONES:
        yield string(f"mall:limit:sms:{phone}:daily", rng.randint(1, 5), (midnight - now).total_seconds())
    for uid in range(1001, 1301):
        token = uuid.UUID(int=rng.getrandbits(128), version=4)
        yield string(f"mall:session:token:{token}", f'{{"uid":{uid}}}', remaining(2 * HOUR))
    for age in range(14):
        sales = [x for product in range(101, 201) for x in (rng.randrange(1, 500), product)]
        # The long tail takes each board just past the 128 members that a server packs.
        sales += [x for product in range(201, 231) for x in (1, product)]
        yield Key("ZADD", f"mall:rank:sales:{now - timedelta(days=age):%Y%m%d}", [*sales], (30 - age) * DAY)
    for feature in ["flash-sale", "new-checkout", "live-chat", "gift-cards"]:
        yield string(f"mall:switch:{feature}", rng.choice(["on", "off"]))
    for uid in range(1001, 1151):
        yield Key("SADD", f"crm:tag:user:{uid}:interest", [*rng.sample(INTERESTS, rng.randint(1, 4))])


def faults() -> Iterator[Key]:
    for name in ["goods_1", "product:1", "p:detail:1"]:
        yield string(name, page(1), remaining(600))
    yield string("badkey", "whose is this?")
    for phone in PHONES[48:60]:
        yield string(f"mall:captcha:login:{phone}", rng.randrange(100_000, 1_000_000))
    # Preheated three minutes ago for a sale, over two seconds, with the plain 600 s.
    for n in range(5001, 6201):
        yield string(f"mall:cache:product:{n}", page(n), 420 + rng.uniform(0, 2))
    # A crawler that put the whole catalog in its cart.
    yield Key("HSET", "mall:cart:user:666", [x for sku in range(1, 6001) for x in (sku, 1)], 29 * DAY)
    yield string("mall:login:alice:password:not-a-real-password", 1, HOUR)


def commands() -> Iterator[list[object]]:
    for source in healthy, faults:
        for key in source():
            yield [key.command, key.name, *key.arguments]
            if key.ttl is not None:
                yield ["PEXPIRE", key.name, round(key.ttl * 1000)]
    yield ["SAVE"]


def fill(client: socket.socket) -> None:
    replies = client.makefile("rb")
    for command in commands():
        words = [str(word).encode() for word in command]
        client.sendall(b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words))
        if not (reply := replies.readline()).startswith((b"+", b":")):
            sys.exit(f"{command[0]} failed: {reply!r}")


def main(program: str = "redis-server") -> None:
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as client:
        address = f"{folder}/socket"
        options = ["--port", "0", "--unixsocket", address, "--dir", folder, "--save", "", "--loglevel", "warning"]
        with subprocess.Popen([program, *options]) as server:
            try:
                while client.connect_ex(address):
                    if server.poll() is not None:
                        sys.exit(f"{program} did not start")
                    time.sleep(0.01)
                fill(client)
            finally:
                server.kill()
        shutil.copyfile(f"{folder}/dump.rdb", Path(__file__).with_name("dump.rdb"))


if __name__ == "__main__":
    main(*sys.argv[1:])
