"""Answers the cases on standard input; tests/codegen/builders.rs describes them."""

import dataclasses
import datetime as dt
import sys

from keys import Keys


def decode(word):
    if word.startswith("#"):
        return int(word[1:])
    if word.startswith("@"):
        return dt.date.fromisoformat(word[1:])
    return "".join(chr(int(code)) for code in word.split(",") if code)


def answer(action, method, env, *words):
    call = getattr(Keys(decode(env) or None), method)
    try:
        result = call(*map(decode, words))
    except ValueError:
        return "refused"
    if action == "ttl":
        return round(result.total_seconds() * 1000)
    if action == "names":
        return " ".join(name.encode().hex() for name in result)
    if action == "parse":
        values = dataclasses.astuple(result) if result else ()
        return " ".join(str(value).encode().hex() for value in values) or "refused"
    return result.encode().hex()


for line in sys.stdin.buffer:
    print(answer(*line.decode().rstrip("\n").split("\t")))
