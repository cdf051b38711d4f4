"""For the benchmark: bench.py builder|plain ROUNDS KIND..."""

import sys

from mall import Keys

keys = Keys("staging")
PREFIX = keys.env_prefix
UUID = "3f2b8c1e-9a4d-4e7f-8b6a-0c5d1e2f3a"
CALLS = {
    "int": (
        [1_000_000 + n for n in range(90)],
        lambda value: keys.product(value),
        lambda value: f"{PREFIX}mall:cache:product:{value}",
    ),
    "segment": (
        [f"new-checkout-{n}" for n in range(90)],
        lambda value: keys.switch(value),
        lambda value: f"{PREFIX}mall:switch:{value}",
    ),
    "phone": (
        [f"+49151000000{n}" for n in range(90)],
        lambda value: keys.sms_daily(value),
        lambda value: f"{PREFIX}mall:limit:sms:{value}:daily",
    ),
    "uuid": (
        [f"{UUID}{n + 10}" for n in range(90)],
        lambda value: keys.session(value),
        lambda value: f"{PREFIX}mall:session:token:{value}",
    ),
}


def main(mode, rounds, *kinds):
    total = 0
    for values, builder, plain in map(CALLS.get, kinds):
        for _ in range(int(rounds)):
            total += sum(map(len, map(builder if mode == "builder" else plain, values)))
    print(total)


main(*sys.argv[1:])
